# One image serves the DaemonSet and the pods' init container. From the repository's root:
#
#   tools/dev build && cmake --install build --prefix build/image
#   docker build -t REGISTRY/lightgap:0.1.0 -f tools/deploy/kubernetes/Dockerfile build/image
#
# The base's glibc must be at least as new as the build machine's.
FROM debian:12-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates libcurl4 \
 && rm -r /var/lib/apt/lists
COPY . /opt/lightgap
ENTRYPOINT ["/opt/lightgap/bin/lightgap"]
