bulkhead_part(cli
  SOURCES cache.cpp cancel.cpp capsules.cpp command.cpp devices.cpp doctor.cpp env.cpp environment.cpp explain.cpp export.cpp
          fail_on.cpp group_signal_detector.cpp installation.cpp job.cpp job_control.cpp likely_loaders.cpp node.cpp parent_program.cpp preemption.cpp program.cpp
          replay.cpp run.cpp split_argv.cpp status.cpp stop_handler.cpp summary.cpp suspend.cpp targets.cpp
          inherited_streams.cpp last_objects.cpp not_a_capsule.cpp output_file.cpp unknown_words.cpp wrapper.cpp
  USES bulkhead_cache bulkhead_control bulkhead_diagnosis bulkhead_doctor bulkhead_model bulkhead_report bulkhead_supervisor)
