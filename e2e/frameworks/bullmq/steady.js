// Adds jobs and awaits their results, printing a dot for each, until SIGINT.
// Then checks that each ran once, and that no connection was lost.
'use strict';
const assert = require('node:assert/strict');
const { Queue, QueueEvents, Worker } = require('bullmq');
const { options, run, watched } = require('./setup');

let stopping = false;
process.on('SIGINT', () => { stopping = true; });

run(async () => {
  const runs = [];
  const double = async (job) => {
    runs.push(job.data.n);
    return job.data.n * 2;
  };
  const queue = watched(new Queue('steady', options));
  const events = watched(new QueueEvents('steady', { ...options, lastEventId: '0' }));
  const worker = watched(new Worker('steady', double, { ...options, concurrency: 4 }));
  for (const part of [queue, events, worker]) {
    part.setMaxListeners(0).on('ioredis:close', () => assert.fail('a connection was closed'));
    await part.waitUntilReady();
  }

  let added = 0;
  const produce = async () => {
    while (!stopping) {
      const n = added++;
      const job = await queue.add('double', { n }, n % 10 === 0 ? { delay: 20 } : {});
      assert.equal(await job.waitUntilFinished(events), n * 2);
      process.stdout.write('.');
    }
  };
  await Promise.all(Array.from({ length: 8 }, produce));

  assert.deepEqual(runs.sort((a, b) => a - b), Array.from({ length: added }, (_, n) => n));
  const want = { completed: added, failed: 0, active: 0, delayed: 0, waiting: 0 };
  const counts = await queue.getJobCounts(...Object.keys(want));
  for (const state in want) assert.equal(counts[state], want[state], state);
});
