// Fills the shard with jobs, then starts a worker while still adding. Each accepted job must run once.
'use strict';
const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { Queue, Worker } = require('bullmq');
const Redis = require('ioredis');
const { options, run, until, watched } = require('./setup');

run(async () => {
  const queue = watched(new Queue('full', options));
  const accepted = [];
  let next = 0;
  const tryAdd = async (jobOptions) => {
    const n = next++;
    try {
      await queue.add('job', { n, padding: 'x'.repeat(8192) }, { removeOnComplete: true, attempts: 2, ...jobOptions });
    } catch (error) {
      assert.match(error.message, /OOM/);
      return false;
    }
    return accepted.push(n);
  };
  for (let i = 0; i < 5; i++) assert.ok(await tryAdd({ delay: 1 }));
  while (await tryAdd());
  console.log('full');
  const client = new Redis(options.connection);
  await until(async () => !(await client.exists('hold')));

  const completed = [];
  const handle = async (job) => {
    await job.updateProgress(50);
    await job.log('half way');
    if (job.data.n % 5 === 0 && job.attemptsMade === 0) throw new Error('planned');
  };
  const worker = watched(new Worker('full', handle, { ...options, concurrency: 4 }));
  worker.on('completed', (job) => completed.push(job.data.n));
  for (const backlog = accepted.length; completed.length < backlog; await sleep(10)) await tryAdd();
  await until(() => completed.length >= accepted.length);
  await worker.close();
  assert.deepEqual(completed.sort((a, b) => a - b), accepted);
});
