// A job ends, and another is added, once the file MARKER exists. Each must run once.
'use strict';
const assert = require('node:assert/strict');
const { existsSync } = require('node:fs');
const { Queue, Worker } = require('bullmq');
const { options, run, until } = require('./setup');

run(async () => {
  const runs = [];
  const completed = [];
  const waitForMarker = () => until(() => existsSync(process.env.MARKER));
  const handle = async (job) => {
    runs.push(job.name);
    await waitForMarker();
  };
  const queue = new Queue('outage', options).on('error', console.error);
  new Worker('outage', handle, { ...options, concurrency: 2 }).on('error', console.error).on('completed', (job) => completed.push(job.name));
  await queue.add('first', {});
  await until(async () => runs.length > 0 && (await queue.getWorkers()).some((worker) => worker.flags.includes('b')));
  console.log('running');

  await waitForMarker();
  await queue.add('second', {});
  await until(() => completed.length >= 2);
  assert.deepEqual(runs, ['first', 'second']);
  assert.deepEqual(await queue.getJobCounts('completed', 'active', 'failed'), { completed: 2, active: 0, failed: 0 });
});
