// Moves from a Redis to Sluice while it adds and processes jobs, and checks that each completed. See cutover_test.go.
// The worker runs into the fence. The jobs that it has then are recovered as stalled.
'use strict';
const assert = require('node:assert/strict');
const { existsSync } = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { Queue, Worker } = require('bullmq');
const { options, run, until, watched } = require('./setup');

const { FOLLOWING, MARKER, NEW_DB, NEW_PORT } = process.env;
const workerOptions = { concurrency: 4, lockDuration: 3000, stalledInterval: 500, maxStalledCount: 1000 };

run(async () => {
  const finished = new Set();
  const processJob = async (job) => {
    if (job.name === 'retrying' && !existsSync(MARKER)) throw new Error('planned');
    finished.add(job.data.index);
  };
  let addedCount = 0;
  const addJob = async (queue) => {
    const name = { 0: 'retrying', 5: 'scheduled', 10: 'scheduled' }[addedCount % 20] ?? 'immediate';
    await queue.add(name, { index: addedCount }, { attempts: 1000, backoff: 1000, delay: name === 'scheduled' ? 1500 : 0 });
    addedCount++;
  };

  const oldQueue = watched(new Queue('cutover', options));
  const oldWorker = new Worker('cutover', processJob, { ...options, ...workerOptions }).on('error', () => {});
  const producer = assert.rejects(async () => {
    for (;;) {
      await addJob(oldQueue);
      await sleep(10);
    }
  }, /READONLY/);
  await until(() => finished.size > 0);
  console.log('running');
  await until(() => existsSync(FOLLOWING));
  const expectedCount = finished.size + 50;
  await until(() => finished.size >= expectedCount);
  console.log('ready');
  await producer;

  await until(() => existsSync(MARKER));
  await oldWorker.close(true);
  const connection = { ...options.connection, port: Number(NEW_PORT), db: Number(NEW_DB) };
  const queue = watched(new Queue('cutover', { connection }));
  for (let i = 0; i < 20; i++) await addJob(queue);
  new Worker('cutover', processJob, { connection, ...workerOptions }).on('error', console.error);
  await until(async () => (await queue.getCompletedCount()) >= addedCount);
  assert.equal(finished.size, addedCount);
  assert.equal(await queue.getJobCountByTypes('waiting', 'active', 'delayed', 'failed'), 0);
});
