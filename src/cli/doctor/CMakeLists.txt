bulkhead_part(doctor
  SOURCES devices.cpp doctor.cpp drivers.cpp gpus.cpp host.cpp leases.cpp self_test.cpp
  USES bulkhead_compiler bulkhead_diagnosis bulkhead_supervisor)
target_compile_definitions(bulkhead_doctor PRIVATE BULKHEAD_VERSION="${PROJECT_VERSION}")
