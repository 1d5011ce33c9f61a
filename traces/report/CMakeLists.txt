# A report holds its plotting library, so that it opens anywhere.
find_file(RNICSIM_CHART_JS chart.min.js REQUIRED PATH_SUFFIXES share/javascript/chart.js
          DOC "Chart.js 3, from libjs-chart.js")
set(assets "${RNICSIM_CHART_JS}" "${CMAKE_CURRENT_SOURCE_DIR}/draw.js"
           "${CMAKE_CURRENT_SOURCE_DIR}/page.css")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
file(READ "${RNICSIM_CHART_JS}" library)
file(READ draw.js script)
file(READ page.css style)
configure_file(assets.inc.in "${RNICSIM_GENERATED_DIR}/traces/report/assets.inc" @ONLY)

rnicsim_folder(report COLD PRIVATE fmt::fmt)
