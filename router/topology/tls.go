package topology

import (
	"context"
	"crypto/tls"
	"net"

	"google.golang.org/grpc/credentials"
)

// reloadingCredentials make each handshake with the certificates that are current then.
type reloadingCredentials struct {
	credentials.TransportCredentials
	getConfig func() *tls.Config
}

func (r reloadingCredentials) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	return credentials.NewTLS(r.getConfig()).ClientHandshake(ctx, authority, conn)
}

func (r reloadingCredentials) Clone() credentials.TransportCredentials { return r }
