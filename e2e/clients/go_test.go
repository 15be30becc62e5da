package clients

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"

	"sluice/e2e/harness"
)

const pushScript = "return redis.call('RPUSH', KEYS[1], ARGV[1])"

// expect compares a result with its printed form.
func expect(t *testing.T, want string) func(got any, err error) {
	return func(got any, err error) {
		t.Helper()
		if err != nil || fmt.Sprint(got) != want {
			t.Fatalf("got %v, %v; want %s", got, err, want)
		}
	}
}

// empty forgets scripts too, so that each client has to get over NOSCRIPT.
func empty(c *harness.Cluster) {
	client := c.Dial()
	client.Expect("+OK", "FLUSHALL")
	client.Expect("+OK", "SCRIPT", "FLUSH")
}

// eachSession runs a test in both protocols, on database 0 and on a numbered one.
func eachSession(t *testing.T, test func(t *testing.T, c *harness.Cluster, protocol, db int)) {
	t.Parallel()
	c := harness.Up(t)
	for _, protocol := range []int{2, 3} {
		for _, db := range []int{0, 1} {
			empty(c)
			t.Run(fmt.Sprintf("resp%d-db%d", protocol, db), func(t *testing.T) { test(t, c, protocol, db) })
		}
	}
}

func TestGoRedis(t *testing.T) {
	eachSession(t, func(t *testing.T, c *harness.Cluster, protocol, db int) {
		ctx := t.Context()
		rdb := redis.NewClient(&redis.Options{Addr: c.Addr, Protocol: protocol, DB: db, ClientName: "app", ReadTimeout: harness.Timeout})
		defer rdb.Close()
		expect(t, "app")(rdb.ClientGetName(ctx).Result())
		expect(t, "true")(rdb.Command(ctx).Val()["get"].ReadOnly, nil)

		pipe := rdb.Pipeline()
		for i := range 100 {
			pipe.Set(ctx, fmt.Sprint("key", i), i, 0)
		}
		values := pipe.MGet(ctx, "key1", "none", "key99")
		done, err := pipe.Exec(ctx)
		expect(t, "101")(len(done), err)
		expect(t, "[1 <nil> 99]")(values.Result())

		increment := func(meanwhile func()) error {
			return rdb.Watch(ctx, func(tx *redis.Tx) error {
				meanwhile()
				_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error { return p.Incr(ctx, "key1").Err() })
				return err
			}, "key1")
		}
		expect(t, redis.TxFailedErr.Error())(increment(func() { rdb.Set(ctx, "key1", 41, 0) }), nil)
		expect(t, "<nil>")(increment(func() {}), nil)
		expect(t, "42")(rdb.Get(ctx, "key1").Result())

		popped := make(chan *redis.StringSliceCmd, 1)
		go func() { popped <- rdb.BLPop(ctx, 0, "{q}high", "{q}low") }()
		c.Dial().AwaitBlocked(1)
		expect(t, "1")(redis.NewScript(pushScript).Run(ctx, rdb, []string{"{q}low"}, "job").Result())
		expect(t, "[{q}low job]")((<-popped).Result())

		expect(t, "1")(rdb.ZAdd(ctx, "due", redis.Z{Score: 1.5, Member: "job"}).Result())
		expect(t, "&{{1.5 job} due}")(rdb.BZPopMin(ctx, time.Second, "due").Result())

		subscriber := rdb.PSubscribe(ctx, "news.*")
		defer subscriber.Close()
		expect(t, "psubscribe: news.*")(subscriber.Receive(ctx))
		expect(t, "1")(rdb.Publish(ctx, "news.today", "hello").Result())
		expect(t, "Message<news.today: hello>")(subscriber.ReceiveMessage(ctx))
		expect(t, "<nil>")(subscriber.PUnsubscribe(ctx), nil)
		expect(t, "punsubscribe: news.*")(subscriber.Receive(ctx))
	})
}

// Dashboards on redis_exporter chart these, and Sidekiq's web page shows some.
func TestInfoHasWhatDashboardsRead(t *testing.T) {
	t.Parallel()
	client := harness.Up(t).Dial()
	client.Expect("+OK", "SET", "key", "value")
	info := client.Info()
	for _, field := range strings.Fields(`connected_clients used_memory used_memory_rss used_memory_peak maxmemory
		total_commands_processed total_connections_received total_net_input_bytes total_net_output_bytes`) {
		if n, _ := strconv.Atoi(info[field]); n <= 0 {
			t.Errorf("%s is %q, want a positive number", field, info[field])
		}
	}
}

func TestRueidis(t *testing.T) {
	eachSession(t, func(t *testing.T, c *harness.Cluster, protocol, db int) {
		ctx := t.Context()
		r, err := rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{c.Addr}, SelectDB: db, AlwaysRESP2: protocol == 2, DisableCache: protocol == 2})
		if err != nil {
			t.Fatal(err)
		}
		defer r.Close()
		command := func(line string) rueidis.Completed { return r.B().Arbitrary(strings.Fields(line)...).Build() }

		var pipeline rueidis.Commands
		for i := range 100 {
			pipeline = append(pipeline, command(fmt.Sprintf("INCRBY key%d %d", i, i)))
		}
		for i, result := range r.DoMulti(ctx, pipeline...) {
			expect(t, fmt.Sprint(i))(result.AsInt64())
		}

		if protocol == 3 { // rueidis has no cache in RESP2
			getCached := func() rueidis.RedisResult { return r.DoCache(ctx, r.B().Get().Key("key7").Cache(), time.Hour) }
			expect(t, "7")(getCached().ToString())
			expect(t, "true")(getCached().IsCacheHit(), nil)
			other := c.Dial()
			other.Pipeline([][]string{{"SELECT", fmt.Sprint(db)}, {"SET", "key7", "changed"}})
			harness.WaitUntil(t, "the invalidation", func() bool { text, _ := getCached().ToString(); return text == "changed" })
		}

		dedicated, release := r.Dedicate()
		defer release()
		results := dedicated.DoMulti(ctx, command("WATCH key1"), command("MULTI"), command("INCR key1"), command("INCR key1"), command("EXEC"))
		expect(t, "[2 3]")(results[4].AsIntSlice())

		popped := make(chan rueidis.RedisResult, 1)
		go func() { popped <- r.Do(ctx, r.B().Blpop().Key("{q}high", "{q}low").Timeout(0).Build()) }()
		c.Dial().AwaitBlocked(1)
		expect(t, "1")(rueidis.NewLuaScript(pushScript).Exec(ctx, r, []string{"{q}low"}, []string{"job"}).AsInt64())
		expect(t, "[{q}low job]")((<-popped).AsStrSlice())

		// In RESP3 the subscription shares its connection with the PUBLISH.
		channel, messages := fmt.Sprintf("news-%d-%d", protocol, db), make(chan string, 1)
		go func() {
			err := r.Receive(ctx, r.B().Subscribe().Channel(channel).Build(), func(m rueidis.PubSubMessage) { messages <- m.Message })
			messages <- fmt.Sprint(err)
		}()
		harness.WaitUntil(t, "a subscriber", func() bool {
			receivers, _ := r.Do(ctx, command("PUBLISH "+channel+" hello")).AsInt64()
			return receivers == 1
		})
		expect(t, "hello")(<-messages, nil)
	})
}
