package harness

import (
	"bufio"
	"context"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"sluice/wire/resp"
)

// listProducerRequests returns the ways in which producers enqueue one job.
func listProducerRequests(id, payload string) [][][]string {
	return [][][]string{
		{{"LPUSH", "other:list", payload}},
		{{"SET", "other:string:" + id, payload}},
		{{"ZADD", "other:schedule", "0", id + payload}},
		{{"HSET", "other:payload:" + id, "data", payload}},
		{{"MULTI"}, {"SADD", "other:queues", "list"}, {"LPUSH", "other:list", payload}, {"EXEC"}},
		{{"MULTI"}, {"HSET", "other:job:" + id, "data", payload}, {"ZADD", "other:delayed", "0", id}, {"EXEC"}},
		{{"EVAL", "redis.call('INCR', 'other:id') return redis.call('LPUSH', 'other:list', ARGV[1])", "0", payload}},
	}
}

// StartProducers enqueues in a numbered database until the test ends, by single commands,
// transactions and scripts, on a new connection for each job. It returns once
// each of these has been refused with OOM, and they keep trying.
func StartProducers(t T, addr string, db int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 3*Timeout)
	var refused, running sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	payload := strings.Repeat("p", 8<<10)
	for style := range listProducerRequests("", "") {
		refused.Add(1)
		noteRefusal := sync.OnceFunc(refused.Done)
		running.Go(func() {
			defer noteRefusal()
			for id := 0; ctx.Err() == nil; id++ {
				commands := append([][]string{{"SELECT", strconv.Itoa(db)}}, listProducerRequests(strconv.Itoa(id), payload)[style]...)
				reply, err := sendOnNewConnection(addr, commands)
				switch {
				case err != nil || reply.IsError() && !strings.Contains(reply.Text, "OOM"):
					t.Errorf("producer %d: got %v, %v", style, reply, err)
					return
				case reply.IsError():
					noteRefusal()
					time.Sleep(40 * time.Millisecond)
				}
			}
		})
	}
	refused.Wait()
}

// sendOnNewConnection sends a pipeline, and returns its last reply.
func sendOnNewConnection(addr string, commands [][]string) (Reply, error) {
	conn, err := net.DialTimeout("tcp", addr, Timeout)
	if err != nil {
		return Reply{}, err
	}
	defer conn.Close()
	client := &Client{Conn: conn, reader: bufio.NewReader(conn)}
	var raw []byte
	for _, args := range commands {
		raw = resp.AppendCommand(raw, args...)
	}
	var last Reply
	err = client.TryWrite(raw)
	for i := 0; i < len(commands) && err == nil; i++ {
		last, err = client.TryReceive()
	}
	return last, err
}
