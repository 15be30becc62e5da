# Moves from a Redis to Sluice while it enqueues, and checks that each job ran once. See cutover_test.go.
# The worker stops before the cutover, since it holds a job only in memory between two commands.
require_relative "worker_process"

def enqueue(index)
  name = "#{{0 => "retrying", 5 => "scheduled", 10 => "scheduled"}.fetch(index % 20, "immediate")}#{index}"
  name.start_with?("scheduled") ? CutoverJob.perform_in(1.5, name) : CutoverJob.perform_async(name)
  name
end

def wait_for_runs(count)
  expected_count = names.size + count
  wait_until { names.size >= expected_count }
end

enqueued = []
producer = Thread.new do
  loop do
    enqueued << enqueue(enqueued.size)
    sleep 0.03
  end
rescue RedisClient::ReadOnlyError
  nil
end

start_worker(4, "default")
wait_until { Sidekiq::RetrySet.new.size > 0 }
puts "running"
wait_until { File.exist?(ENV.fetch("FOLLOWING")) }
wait_for_runs(30)
stop_worker
check Sidekiq::RetrySet.new.size + Sidekiq::Queue.new.size > 0, "no job is left to move"
puts "ready"
producer.join

wait_until { File.exist?(ENV.fetch("MARKER")) }
ENV.update("PORT" => ENV.fetch("NEW_PORT"), "DB" => ENV.fetch("NEW_DB"))
Sidekiq::Client.via(Sidekiq::RedisConnection.create(url: "redis://127.0.0.1:#{ENV["PORT"]}/#{ENV["DB"]}")) do
  20.times { enqueued << enqueue(enqueued.size) }
end
start_worker(4, "default")
wait_until { names.size >= enqueued.size }
stop_worker
check names.sort == enqueued.sort, (enqueued - names) + names.tally.reject { |_, count| count == 1 }.keys
