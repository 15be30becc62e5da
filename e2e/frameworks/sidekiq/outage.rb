# A job ends, and another is enqueued, once the file MARKER exists. Each must run once.
require_relative "worker_process"

def check_log = nil # connection errors are expected

start_worker(2, "default")
Job.perform_async("first")
wait_until { names.any? }
# The scheduler's thread ends if its first request fails, on Redis too.
wait_until { Sidekiq.redis { |connection| connection.get("process_cleanup") } }
puts "running"

wait_until { File.exist?(ENV.fetch("MARKER")) }
begin
  Job.perform_async("second")
rescue RedisClient::ConnectionError
  retry
end
wait_until { names.size >= 2 }
stop_worker
check names == %w[first second], names
