# Shared by the driver and the Sidekiq process. Runs are recorded in a file, not in Redis.
require "sidekiq"

$stdout.sync = true # the driver reads the log while the worker runs
RUNS = File.join(ENV.fetch("WORK"), "runs")
redis = {url: "redis://127.0.0.1:#{ENV.fetch("PORT")}/#{ENV.fetch("DB")}"}
redis[:password] = ENV["PASSWORD"] if ENV["PASSWORD"]
redis[:timeout] = Float(ENV["READ_TIMEOUT"]) if ENV["READ_TIMEOUT"]
redis[:namespace] = ENV["TAG"] unless ENV.fetch("TAG").empty?
IS_SIDEKIQ_6 = Sidekiq::VERSION.start_with?("6.")
Redis.silence_deprecations = true if IS_SIDEKIQ_6
Sidekiq.configure_client { |c| c.redis = redis }
Sidekiq.configure_server do |c|
  c.redis = redis
  (IS_SIDEKIQ_6 ? c.options : c)[:poll_interval_average] = 0.3
end

def runs = File.exist?(RUNS) ? File.readlines(RUNS).map(&:split) : []

def names = runs.map(&:first)

class Job
  include Sidekiq::Worker
  sidekiq_retry_in { |_count, error| (error.message == "postponed") ? 3600 : 1 }

  def perform(name, _padding = nil)
    File.write(RUNS, "#{name} #{Time.now.to_f}\n", mode: "a")
    raise "planned" if name == "doomed" || (name == "flaky" && names.count(name) < 2)
    raise "postponed" if name == "postponed"
    sleep 0.7 if name == "slow"
    sleep 60 if name == "stuck"
    sleep 0.02 until name != "first" || File.exist?(ENV.fetch("MARKER"))
    File.write(RUNS, "slow-done 0\n", mode: "a") if name == "slow"
  end
end

# Sidekiq adds up to 9 s of random jitter to a first retry; the driver cannot wait that long.
if Sidekiq.server?
  require "sidekiq/job_retry"
  Sidekiq::JobRetry.define_method(:rand) { |*| 0 }
end

# A retrying job fails until the file MARKER exists.
class CutoverJob
  include Sidekiq::Worker
  sidekiq_options retry: 1000
  sidekiq_retry_in { 1 }

  def perform(name)
    raise "planned" if name.start_with?("retrying") && !File.exist?(ENV.fetch("MARKER"))
    File.write(RUNS, "#{name} 0\n", mode: "a")
  end
end
