#include "collector/model/durations.hpp"
