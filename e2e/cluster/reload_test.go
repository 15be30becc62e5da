package cluster

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"sluice/e2e/harness"
)

const (
	reloadedMessage    = "reloaded the password and certificates"
	notReloadedMessage = "the previous ones stay in use"
	wrongPasswordReply = "-WRONGPASS invalid username-password pair or user is disabled."
	upServerCount      = 4 // up itself, two shards and the proxy
)

// sendReload sends SIGHUP, and waits for lineCount more log lines with message.
func sendReload(p *harness.Process, message string, lineCount int) {
	expected := strings.Count(p.Output(), message) + lineCount
	p.Signal(syscall.SIGHUP)
	p.Await("it logs "+message, func() bool { return strings.Count(p.Output(), message) >= expected })
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	harness.Must(t, os.WriteFile(path, []byte(text), 0o600))
}

func concatenateFiles(t *testing.T, target string, sources ...string) {
	t.Helper()
	var text []byte
	for _, source := range sources {
		part, err := os.ReadFile(source)
		harness.Must(t, err)
		text = append(text, part...)
	}
	writeFile(t, target, string(text))
}

func logIn(server *harness.Server, password string) *harness.Client {
	client := server.Dial()
	client.Expect("+OK", "AUTH", password)
	return client
}

func TestPasswordRotationOneProcessAtATime(t *testing.T) {
	t.Parallel()
	file := writeSecret(t, "password", []byte("old\n"))
	c := harness.NewCluster(t, "SLUICE_PASSWORD_FILE="+file).Separate(2)
	client := logIn(c.Server, "old")
	fillKeys(client, 50)
	for _, text := range []string{"old\nnew\n", "new\n"} {
		writeFile(t, file, text)
		sendReload(c.Shards["1"].Process, reloadedMessage, 1)
		moveAll(c, 0) // between shards that have one value in common
		moveAll(c, 1)
		c.CrashShard("2") // the proxy links again with the values that it had
		checkKeys(t, client, 50)
		logIn(c.Server, "old")
		sendReload(c.Process, reloadedMessage, 1)
		c.Dial().Expect("+OK", "AUTH", "new")
	}
	c.Control.Signal(syscall.SIGHUP)
	c.MustRun("rebalance", "--password-file", writeSecret(t, "password", []byte("older\nnew")))
	for _, server := range []*harness.Server{c.Server, c.Shards["1"]} {
		server.Dial().Expect(wrongPasswordReply, "AUTH", "old")
		server.Dial().Expect(wrongPasswordReply, "HELLO", "3", "AUTH", "default", "old")
	}
	checkKeys(t, client, 50) // it stays logged in
}

func TestUpPassesAReloadedPasswordToItsChildren(t *testing.T) {
	t.Parallel()
	file := writeSecret(t, "password", []byte("old"))
	c := harness.NewCluster(t, "CREDENTIALS_DIRECTORY="+filepath.Dir(file)).Up()
	fillKeys(logIn(c.Server, "old"), 50)
	writeFile(t, file, "new")
	sendReload(c.Process, reloadedMessage, upServerCount)
	c.Dial().Expect(wrongPasswordReply, "AUTH", "old")

	writeFile(t, file, "a\nb\nc")
	sendReload(c.Process, "has 3 lines", 1)
	harness.Must(t, os.Remove(file))
	sendReload(c.Process, "neither remove the password nor add", 1)
	c.CrashShard("1")
	checkKeys(t, logIn(c.Server, "new"), 50)
}

func TestReloadAddsNoFirstPassword(t *testing.T) {
	t.Parallel()
	credentials := harness.TempDir(t)
	c := harness.NewCluster(t, "CREDENTIALS_DIRECTORY="+credentials).Up("--shards=1")
	writeFile(t, filepath.Join(credentials, "password"), "new")
	sendReload(c.Process, "neither remove the password nor add", 1)
	c.Dial().Expect("nil", "GET", "k")
}

func TestCertificateAndCARotation(t *testing.T) {
	t.Parallel()
	old, next, files := newCertificate(t), newCertificate(t), newCertificate(t)
	ca := writeSecret(t, "ca.pem", nil)
	concatenateFiles(t, ca, old.cert)
	concatenateFiles(t, files.cert, old.cert)
	concatenateFiles(t, files.key, old.key)
	c := harness.NewCluster(t, "SLUICE_SHARD_CA="+ca).Up("--tls-cert", files.cert, "--tls-key", files.key, "--metrics=0")
	client := harness.NewClient(t, old.dial(t, c.Addr))
	fillKeys(client, 50)

	concatenateFiles(t, files.cert, next.cert) // the key no longer matches
	sendReload(c.Process, notReloadedMessage, 1)
	harness.NewClient(t, old.dial(t, c.Addr)).Expect("+PONG", "PING")

	concatenateFiles(t, files.key, next.key)
	concatenateFiles(t, ca, next.cert)
	sendReload(c.Process, reloadedMessage, upServerCount)
	moveAll(c, 0)
	c.CrashShard("1")
	c.CrashShard("2")
	checkKeys(t, client, 50)
	expiry := next.dial(t, c.Addr).ConnectionState().PeerCertificates[0].NotAfter.Unix()
	for _, flag := range []string{"tls-cert", "shard-ca"} {
		waitForMetric(t, c.Process, fmt.Sprintf("sluice_certificate_expiry_timestamp_seconds{flag=%q} %g", flag, float64(expiry)))
	}
	if conn, err := tls.Dial("tcp", c.Addr, old.client); err == nil {
		conn.Close()
		t.Error("the proxy still presents the old certificate")
	}
}
