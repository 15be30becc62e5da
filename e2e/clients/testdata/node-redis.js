'use strict';
const assert = require('node:assert/strict');
const { setImmediate } = require('node:timers/promises');
const { createClient, defineScript, WatchError } = require('redis');

const enqueue = defineScript({
  NUMBER_OF_KEYS: 1,
  SCRIPT: "return redis.call('RPUSH', KEYS[1], ARGV[1])",
  parseCommand(parser, key, job) {
    parser.pushKey(key);
    parser.push(job);
  },
});
const url = `redis://127.0.0.1:${process.env.PORT}/${process.env.DB}`;
const connect = () => createClient({ url, scripts: { enqueue } }).on('error', assert.ifError).connect();

async function main() {
  const [redis, other] = [await connect(), await connect()];

  const numbers = Array.from({ length: 100 }, (_, i) => i);
  assert.deepEqual(await Promise.all(numbers.map((i) => redis.incrBy(`key${i}`, i))), numbers);
  assert.deepEqual(await redis.mGet(['key1', 'none', 'key99']), ['1', null, '99']);
  const scanned = new Set();
  for await (const keys of redis.scanIterator()) keys.forEach((key) => scanned.add(key));
  assert.equal(scanned.size, 100);

  await redis.watch('key1');
  await other.set('key1', '41');
  await assert.rejects(redis.multi().incr('key1').exec(), WatchError);
  assert.deepEqual(await redis.multi().incr('key1').get('key1').exec(), [42, '42']);

  const popped = other.blPop(['{q}high', '{q}low'], 0);
  while (!(await redis.info('clients')).includes('blocked_clients:1'));
  assert.equal(await redis.enqueue('{q}low', 'job'), 1);
  assert.deepEqual(await popped, { key: '{q}low', element: 'job' });
  assert.equal(await redis.blPop('{q}low', 0.01), null);

  let listener;
  const message = new Promise((resolve) => { listener = (...args) => resolve(args); });
  await other.pSubscribe('news.*', listener);
  assert.equal(await redis.publish('news.today', 'hello'), 1);
  assert.deepEqual(await message, ['hello', 'news.today']);
  await other.pUnsubscribe();

  const cached = await createClient({ url, RESP: 3, clientSideCache: { ttl: 0, maxEntries: 0 } }).on('error', assert.ifError).connect();
  assert.deepEqual([await cached.get('key7'), await cached.get('key7')], ['7', '7']);
  assert.equal(cached.clientSideCache.stats().hitCount, 1);
  await redis.set('key7', 'changed');
  while ((await cached.get('key7')) !== 'changed') await setImmediate();

  await Promise.all([redis.close(), other.close(), cached.close()]);
}
main();
