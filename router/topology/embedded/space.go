package embedded

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
)

const (
	// minAvailableBytes covers one write, with a new log segment and growth of the database.
	minAvailableBytes = 512 << 10
	reserveBytes      = 4 << 20
)

// A spaceGuard keeps etcd from meeting a full disk, which ends it and can tear its log.
// It holds a reserve file, so that shards can still start on a disk that is otherwise full.
type spaceGuard struct {
	dir string
	mu  sync.Mutex
}

// ensureSpace creates or releases the reserve, and reports whether etcd has space for a write.
func (g *spaceGuard) ensureSpace() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	reserve := filepath.Join(g.dir, "etcd.reserve")
	switch available := g.getAvailableBytes(); {
	case available < minAvailableBytes:
		// Only the shortfall is released, because the shards would preallocate any more.
		info, err := os.Stat(reserve)
		if err != nil {
			return false
		}
		remaining := max(info.Size()-int64(minAvailableBytes-available), 0)
		return os.Truncate(reserve, remaining) == nil && g.getAvailableBytes() >= minAvailableBytes
	case available > 2*reserveBytes:
		if file, err := os.OpenFile(reserve, os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
			_ = unix.Fallocate(int(file.Fd()), 0, 0, reserveBytes) // without it there is no reserve
			_ = file.Close()
		}
	}
	return true
}

// getAvailableBytes assumes just enough if the file system does not tell.
func (g *spaceGuard) getAvailableBytes() uint64 {
	var stat unix.Statfs_t
	if unix.Statfs(g.dir, &stat) != nil || stat.Blocks == 0 {
		return minAvailableBytes
	}
	return stat.Bavail * uint64(stat.Bsize)
}

// intercept makes a full disk look to clients like an exceeded quota.
func (g *spaceGuard) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	switch request.(type) {
	case *etcdserverpb.TxnRequest, *etcdserverpb.PutRequest, *etcdserverpb.LeaseGrantRequest:
		if !g.ensureSpace() {
			return nil, rpctypes.ErrGRPCNoSpace
		}
	}
	reply, err := handle(ctx, request)
	if status, ok := reply.(*etcdserverpb.StatusResponse); ok && err == nil && !g.ensureSpace() {
		status.Errors = append(status.Errors, etcdserverpb.AlarmType_NOSPACE.String())
	}
	return reply, err
}
