# Enqueues jobs, printing a dot for each that has run, until SIGINT. Then checks that each ran once.
require_relative "worker_process"

batch_size = Integer(ENV.fetch("BATCH_SIZE", "10"))
stopping = false
trap("INT") { stopping = true }

start_worker(4, "default")
enqueued = []
until stopping
  batch_size.times do
    enqueued << "job#{enqueued.size}"
    Job.perform_async(enqueued.last)
  end
  wait_until { names.size >= enqueued.size }
  print "." * batch_size
end
stop_worker
check names.sort == enqueued.sort, names.tally.reject { |_, count| count == 1 }
