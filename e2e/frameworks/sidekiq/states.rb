# Leaves jobs in each state, and a worker that is busy with one. It runs until it is stopped.
require_relative "worker_process"

Job.set(retry: 0).perform_async("doomed")
Job.perform_async("postponed")
Job.perform_async("first")
3.times { Job.perform_async("waiting") }
2.times { Job.perform_in(3600, "scheduled") }
Sidekiq::ScheduledSet.new.schedule(Time.now - 1, {"class" => "Job", "args" => ["overdue"], "queue" => "default", "jid" => "1"})
puts "enqueued"
sleep 0.02 until Sidekiq.redis { |connection| connection.get("hold") }.nil?
start_worker(1, "default")
sleep
