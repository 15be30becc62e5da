package supervisor

import (
	"cmp"
	"context"
	"os"

	"sluice/cmd/service"
)

// RunWithEtcd is Run with the embedded etcd as one more child, started with args. etcd ends
// its process when a write to its disk fails, and the shards must keep serving then.
func RunWithEtcd(ctx context.Context, cfg Config, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	etcd := &child{name: "etcd", program: self, args: args, shared: cfg.Shared, log: cfg.Log}
	etcd.run()
	if err = service.Outcome(ctx, etcd.await(ctx)); err == nil && ctx.Err() == nil {
		err = Run(ctx, cfg)
	}
	return cmp.Or(err, etcd.stop())
}
