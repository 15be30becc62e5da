# The Sidekiq process of a driver. When the driver exits, it is killed and its log printed.
require_relative "jobs"
require "sidekiq/api"

LOG = File.join(ENV.fetch("WORK"), "worker.log")

def check(ok, why) = ok || raise(why.to_s)

def check_log
  bad = File.read(LOG).scrub[/.*(ERROR:|Redis\w*::\w+Error|maxmemory|CROSSSLOT).*/]
  check !bad, "worker logged: #{bad}"
end

def wait_until
  until yield
    check_log
    sleep 0.05
  end
end

def start_worker(thread_count, *queues)
  boot = 'require "sidekiq/cli"; cli = Sidekiq::CLI.instance; cli.parse; cli.run'
  # -t must exceed the 2 s BRPOP timeout, or a still-blocked thread swallows the job that is pushed back.
  $worker = spawn(RbConfig.ruby, "-e", boot, "--", "-r", File.join(__dir__, "jobs.rb"),
    "-c", thread_count.to_s, "-t", "4", *queues.flat_map { |queue| ["-q", queue] }, %i[out err] => [LOG, "a"])
end

def stop_worker
  Process.kill("TERM", $worker)
  status = Process.wait2($worker).last
  $worker = nil
  check status.success?, "worker #{status}"
  check_log
end

at_exit do
  Process.kill("KILL", $worker) if $worker
  puts File.read(LOG) if File.exist?(LOG)
end
