// Adds JOBS jobs, one call each, while a worker processes them. Prints the rate as one line of JSON.
'use strict';
const assert = require('node:assert/strict');
const { Queue, Worker } = require('bullmq');
const { options, run, watched } = require('./setup');

const JOBS = Number(process.env.JOBS ?? 10000);
const WARM_UP = 500; // loads the scripts, and gives the JIT something to work with
const CONCURRENCY = 50; // of producers, and of the worker

// Resolves once count new jobs have completed, each after exactly one run.
async function round(queue, worker, count) {
  const completed = new Set();
  const done = new Promise((resolve, reject) => {
    worker.removeAllListeners('completed').on('completed', (job) => {
      if (completed.has(job.data.n)) reject(new Error(`job ${job.data.n} ran twice`));
      if (completed.add(job.data.n).size === count) resolve();
    });
  });
  let next = 0;
  const produce = async () => {
    while (next < count) await queue.add('job', { n: next++ }, { removeOnComplete: true });
  };
  await Promise.all([done, ...Array.from({ length: CONCURRENCY }, produce)]);
}

run(async () => {
  assert.ok(Number.isInteger(JOBS) && JOBS > 0, 'JOBS must be a positive integer');
  const name = `bench-${process.pid}`;
  const queue = watched(new Queue(name, options));
  const worker = watched(new Worker(name, async () => {}, { ...options, concurrency: CONCURRENCY }));
  await round(queue, worker, WARM_UP);

  const start = performance.now();
  await round(queue, worker, JOBS);
  const seconds = (performance.now() - start) / 1000;

  await worker.close();
  await queue.obliterate();
  await queue.close();
  console.log(JSON.stringify({ jobs: JOBS, seconds, jobs_per_s: Math.round(JOBS / seconds) }));
});
