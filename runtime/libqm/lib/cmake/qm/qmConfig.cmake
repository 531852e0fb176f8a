# Defines the target qm::qm.
if(NOT TARGET qm::qm)
  get_filename_component(_qm_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(qm::qm SHARED IMPORTED)
  set_target_properties(qm::qm PROPERTIES
    IMPORTED_LOCATION "${_qm_prefix}/lib/libqm.so"
    IMPORTED_SONAME libqm.so
    INTERFACE_INCLUDE_DIRECTORIES "${_qm_prefix}/include")
  unset(_qm_prefix)
endif()
