#pragma once

// The text of the files under html/ and of the chart library. html/assets.cmake defines them.

namespace lightgap::reporting {

extern const char kHtmlPage[];
extern const char kHtmlStyle[];
extern const char kHtmlScripts[];
extern const char kChartLibrary[];
extern const char kChartLicence[];

}  // namespace lightgap::reporting
