# Schedules 20 jobs and fills the shard with more, then starts Sidekiq while still enqueuing.
# Each accepted job must run once, and the one that fails must be retried.
require_relative "worker_process"

$accepted = []
$attempt_count = 0

def try_enqueue
  name = "job#{$attempt_count += 1}"
  Job.perform_async(name, "x" * 8192)
  $accepted << name
rescue => error
  check error.message.include?("OOM"), error
  false
end

$accepted.concat(Array.new(20) { |n| "scheduled#{n}" }.each { |name| Job.perform_in(0.5, name) })
Job.perform_async("flaky")
$accepted.push("flaky", "flaky")
nil while try_enqueue
puts "full"
sleep 0.02 until Sidekiq.redis { |connection| connection.get("hold") }.nil?

backlog = $accepted.tally
start_worker(3, "default")
wait_until do
  try_enqueue
  run_counts = names.tally
  backlog.all? { |name, count| run_counts[name] == count }
end
wait_until { names.size >= $accepted.size }
wait_until { Sidekiq::ProcessSet.new.any? { |process| process["pid"] == $worker } }
stop_worker
check names.sort == $accepted.sort, names
