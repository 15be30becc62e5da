package topology

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	presencePrefix = "presence/"
	proxyNumberKey = "proxy-number"

	leaseSeconds  = 5
	renewInterval = time.Second
	// leaveTimeout keeps an outage from delaying a stop. The lease runs out anyway.
	leaveTimeout = 500 * time.Millisecond
)

// The roles of a Presence.
const (
	RoleShard = "shard"
	RoleProxy = "proxy"
)

// A Presence says that a process is running, or was a few seconds ago. It replaces
// any earlier one with the same role and id.
type Presence struct {
	Role       string `json:"role"`
	ID         string `json:"id"`
	Shard      string `json:"shard,omitempty"` // of a node; empty if that is ID
	Addr       string `json:"addr"`
	PID        int    `json:"pid"`
	Cluster    string `json:"cluster,omitempty"`
	Directory  string `json:"folder,omitempty"`
	Durability string `json:"durability,omitempty"`
	Number     uint64 `json:"number,omitempty"` // a proxy's, from ProxyNumber
	TLS        bool   `json:"tls,omitempty"`    // a proxy serves its clients over TLS
}

// Announce keeps p in etcd until ctx ends, and then removes it.
func (c *Client) Announce(ctx context.Context, p Presence) {
	lease := clientv3.NoLease
	for {
		wait := renewInterval
		if lease == clientv3.NoLease || !c.renew(ctx, lease) {
			if lease = c.publish(ctx, p); lease == clientv3.NoLease {
				wait = retryPause
			}
		}
		if !pause(ctx, wait) {
			break
		}
	}
	if lease != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
		defer cancel()
		_, _ = c.fastest.Load().Revoke(ctx, lease)
	}
}

// renew reports false if the lease is known to be gone.
func (c *Client) renew(ctx context.Context, lease clientv3.LeaseID) bool {
	err := c.attempt(ctx, func(ctx context.Context) error {
		_, err := c.fastest.Load().KeepAliveOnce(ctx, lease)
		return err
	})
	return err == nil || errors.Is(err, ErrUnavailable)
}

// publish writes p under a new lease. It returns NoLease if that failed.
func (c *Client) publish(ctx context.Context, p Presence) (lease clientv3.LeaseID) {
	record, _ := json.Marshal(p) // strings and numbers always encode
	if c.Ping(ctx) != nil {      // which also finds a member that answers
		return clientv3.NoLease
	}
	_ = c.attempt(ctx, func(ctx context.Context) error {
		granted, err := c.fastest.Load().Grant(ctx, leaseSeconds)
		if err != nil {
			return err
		}
		_, err = c.fastest.Load().Put(ctx, c.prefix+presencePrefix+p.Role+"/"+p.ID, string(record), clientv3.WithLease(granted.ID))
		if err == nil {
			lease = granted.ID
		}
		return err
	})
	return lease
}

// Present lists the processes of one role. It waits out an outage until ctx ends.
func (c *Client) Present(ctx context.Context, role string) ([]Presence, error) {
	var reply *clientv3.GetResponse
	err := persist(ctx, func() (err error) {
		reply, err = c.get(ctx, presencePrefix+role+"/", clientv3.WithPrefix())
		return err
	})
	if err != nil {
		return nil, err
	}
	present := make([]Presence, len(reply.Kvs))
	for i, kv := range reply.Kvs {
		if err := json.Unmarshal(kv.Value, &present[i]); err != nil {
			return nil, fmt.Errorf("%q in etcd is unreadable: %w", kv.Key, err)
		}
	}
	return present, nil
}

// ProxyNumber returns a number, from 1, that no other proxy has, so that client
// ids are unique in the cluster. It waits out an outage until ctx ends. If etcd is
// at its quota, the number is random.
func (c *Client) ProxyNumber(ctx context.Context) (number uint64, err error) {
	// The counter starts over if etcd is wiped, while running proxies keep their numbers.
	running, err := c.Present(ctx, RoleProxy)
	if err != nil {
		return 0, err
	}
	err = persist(ctx, func() error {
		return c.swap(ctx, proxyNumberKey, func(old []byte) ([]byte, error) {
			number, _ = strconv.ParseUint(string(old), 10, 64) // 0 if there is none
			for _, p := range running {
				number = max(number, p.Number)
			}
			number++
			return strconv.AppendUint(nil, number, 10), nil
		})
	})
	if errors.Is(err, ErrQuota) {
		return drawProxyNumber(running), nil
	}
	return number, err
}
