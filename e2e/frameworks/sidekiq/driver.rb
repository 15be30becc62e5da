# Sidekiq flow: strict queue priority (BRPOP on two queues), bulk push, scheduled job, retry,
# dead set, heartbeat, stats, and a shutdown that finishes one job and pushes another back.
require_relative "worker_process"

HIGH, LOW = "critical", "low"

puts "enqueue"
high, low = Job.set(queue: HIGH), Job.set(queue: LOW)
low.perform_async("low")
high.perform_async("high")

puts "priority"
start_worker(1, HIGH, LOW)
wait_until { runs.size >= 2 }
check names == %w[high low], names
stop_worker

puts "bulk, delay, retry"
start_worker(3, HIGH, LOW)
bulk = Array.new(20) { |n| "bulk#{n}" }
Sidekiq::Client.push_bulk("class" => Job, "queue" => LOW, "args" => bulk.map { |b| [b] })
t0 = Time.now.to_f
low.perform_in(2, "delayed")
high.perform_async("flaky")
doomed = Job.set(queue: HIGH, retry: 1).perform_async("doomed")
wait_until { runs.size >= 27 }
wait_until { Sidekiq::DeadSet.new.find_job(doomed) }
check runs.to_h["delayed"].to_f - t0 >= 2, "delayed job ran early"

puts "heartbeat"
wait_until { Sidekiq::ProcessSet.new.any? { |p| p["pid"] == $worker } }

puts "graceful shutdown"
high.perform_async("stuck")
wait_until { names.include?("stuck") }
low.perform_async("slow")
wait_until { names.include?("slow") }
stop_worker
left = [HIGH, LOW].flat_map { |q| Sidekiq::Queue.new(q).flat_map(&:args) }
check left == ["stuck"], "left in queues: #{left}"

puts "final counts"
want = %w[high low delayed flaky flaky doomed doomed stuck slow slow-done] + bulk
check names.sort == want.sort, names
failed = Sidekiq::Stats.new.failed
check failed >= 3, "stats count #{failed} failures"
Sidekiq::DeadSet.new.find_job(doomed).delete
[HIGH, LOW].each { |q| Sidekiq::Queue.new(q).clear }
