rnicsim_folder(verbs PRIVATE rnicsim_net rnicsim_host)
set_source_files_properties(device_calls.cpp PROPERTIES
                            COMPILE_DEFINITIONS RNICSIM_VERSION_TEXT="${PROJECT_VERSION}")
