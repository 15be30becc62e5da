'use strict';
const assert = require('node:assert/strict');
const { once } = require('node:events');
const Redis = require('ioredis');

const connect = () => new Redis(`redis://127.0.0.1:${process.env.PORT}/${process.env.DB}`).on('error', assert.ifError);

async function main() {
  const [redis, other] = [connect(), connect()];

  const pipeline = redis.pipeline();
  for (let i = 0; i < 100; i++) pipeline.incrby(`key${i}`, i);
  assert.deepEqual(await pipeline.exec(), Array.from({ length: 100 }, (_, i) => [null, i]));
  assert.deepEqual(await redis.mget('key1', 'none', 'key99'), ['1', null, '99']);
  assert.equal(new Set((await redis.scanStream({ match: 'key*' }).toArray()).flat()).size, 100);

  await redis.watch('key1');
  await other.set('key1', 41);
  assert.equal(await redis.multi().incr('key1').exec(), null);
  assert.deepEqual(await redis.multi().incr('key1').get('key1').exec(), [[null, 42], [null, '42']]);

  const popped = other.blpop('{q}high', '{q}low', 0);
  while (!(await redis.info('clients')).includes('blocked_clients:1'));
  redis.defineCommand('enqueue', { numberOfKeys: 1, lua: "return redis.call('RPUSH', KEYS[1], ARGV[1])" });
  assert.equal(await redis.enqueue('{q}low', 'job'), 1);
  assert.deepEqual(await popped, ['{q}low', 'job']);
  assert.equal(await redis.blpop('{q}low', 0.01), null);

  await other.psubscribe('news.*');
  const message = once(other, 'pmessage');
  assert.equal(await redis.publish('news.today', 'hello'), 1);
  assert.deepEqual(await message, ['news.*', 'news.today', 'hello']);
  await other.punsubscribe();

  assert.deepEqual(await Promise.all([redis.quit(), other.quit()]), ['OK', 'OK']);
}
main();
