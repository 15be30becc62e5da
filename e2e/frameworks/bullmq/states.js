// Leaves jobs in each state, and a worker that is busy with one. It runs until it is stopped.
'use strict';
const { FlowProducer, Queue, Worker } = require('bullmq');
const Redis = require('ioredis');
const { options, run, until, watched } = require('./setup');

const hour = 3_600_000;
const forever = new Promise(() => {});

run(async () => {
  const [mail, video] = ['mail', 'video'].map((name) => watched(new Queue(name, options)));
  await mail.add('quick', {});
  await mail.add('failing', {});
  await mail.add('failing', {}, { attempts: 2, backoff: hour });
  for (const jobOptions of [{}, {}, {}, { priority: 5 }, { delay: hour }, { delay: 1 }]) await mail.add('stuck', {}, jobOptions);
  await watched(new FlowProducer(options)).add({ name: 'parent', queueName: 'mail', children: [{ name: 'stuck', queueName: 'mail' }] });
  await video.pause();
  await video.add('quick', {});
  console.log('enqueued');
  const client = new Redis(options.connection);
  await until(async () => !(await client.exists(`${process.env.TAG}hold`)));
  const handle = async (job) => {
    await job.log('started');
    if (job.name === 'failing') throw new Error('planned');
    if (job.name === 'stuck') await forever;
  };
  watched(new Worker('mail', handle, { ...options, metrics: { maxDataPoints: 10 } }));
  await forever;
});
