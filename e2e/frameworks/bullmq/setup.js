// What the BullMQ programs share. Any error, also one that BullMQ would get over, ends the program.
'use strict';
const { setTimeout: sleep } = require('node:timers/promises');

const { PORT, DB, TAG, ACL_USER, PASSWORD } = process.env;
exports.options = { connection: { host: '127.0.0.1', port: Number(PORT), db: Number(DB ?? 0), username: ACL_USER, password: PASSWORD }, ...(TAG && { prefix: TAG }) };

function fail(err) {
  console.error(err);
  process.exit(1);
}

exports.watched = (emitter) => emitter.on('error', fail);
exports.run = (main) => main().then(() => process.exit(0), fail);
exports.until = async (done) => {
  while (!(await done())) await sleep(25);
};
