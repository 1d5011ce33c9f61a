# Gives rnicsim::nic, rnicsim::driver and rnicsim::c.
include("${CMAKE_CURRENT_LIST_DIR}/model_dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/rnicsimTargets.cmake")
