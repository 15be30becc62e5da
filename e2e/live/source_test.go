//go:build external

package live

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/harness"
)

func TestImportWithPasswordAndTLS(t *testing.T) {
	t.Parallel()
	const password = "secret/of@source"
	cert, key, _ := harness.NewCertificate(t)
	tlsAddr := harness.FreeAddr(t)
	_, tlsPort, _ := net.SplitHostPort(tlsAddr)
	source := harness.Redis(t, append(disklessFlags, "--tls-port", tlsPort, "--tls-cert-file", cert, "--tls-key-file", key, "--tls-ca-cert-file", cert)...)
	c, client := harness.NewCluster(t, "SLUICE_PASSWORD=secret-of-sluice").Up(), source.Dial()
	runCommands(t, client, "RPUSH queue a", "ACL SETUSER mover on +info +ping +psync +replconf ~* +@read +select +time +replicaof +client >"+password, "CONFIG SET requirepass secret-of-default")
	target := c.Dial()
	runCommands(t, target, "AUTH secret-of-sluice", "ACL SETUSER default -@keyspace") // which must not limit the import
	passwordFile := filepath.Join(t.TempDir(), "password")
	harness.Must(t, os.WriteFile(passwordFile, []byte(password+"\n"), 0o600))
	tlsFlags := []string{"--from-ca", cert, "--from-cert", cert, "--from-key", key}

	for _, test := range []struct {
		from, expected string
		flags          []string
	}{
		{"redis://" + source.Addr, "requires a password", nil},
		{"redis://:secret-wrong@" + source.Addr, "WRONGPASS", nil},
		{"redis://mover:" + password + "@" + source.Addr, "percent-encoded", nil},
		{"rediss://:secret-of-default@" + tlsAddr, "certificate", nil},
		{"redis://mover:secret%2Fof%40source@" + source.Addr, "Copied 1 key from database 0 to database 1", []string{"--map", "0:1"}},
		{"redis://:secret-of-default@" + source.Addr, "database 1 is not empty", []string{"--map", "0:1"}},
		{"rediss://mover@" + tlsAddr, "redis://:PASSWORD@" + c.Addr + "/2", append(tlsFlags, "--from-password-file", passwordFile, "--map", "0:2", "--cutover", "--yes")},
	} {
		output, _ := c.Run("import", append(test.flags, "--from", test.from)...)
		if harness.ExpectIn(t, output, test.expected); strings.Contains(output, "secret") {
			t.Errorf("the output has a password: %s", output)
		}
	}
	runCommands(t, target, "SELECT 2")
	target.Expect(`"a"`, "LPOP", "queue")
}

func TestFollowFromReplica(t *testing.T) {
	t.Parallel()
	primary, source, c := harness.Redis(t, disklessFlags...), harness.Redis(t, disklessFlags...), harness.Up(t)
	host, port, _ := net.SplitHostPort(primary.Addr)
	client, replica := primary.DialDatabase(5), source.DialDatabase(5)
	runCommands(t, replica, "REPLICAOF "+host+" "+port)
	for _, value := range []string{"by snapshot", "by stream"} {
		client.Expect("+OK", "SET", "key", value)
		harness.WaitUntil(t, "the replica has the key", func() bool { return replica.Do("GET", "key").Text == value })
	}
	startImport(t, c, source.Addr, "--cutover").expectExit(1, "needs the address of a primary")
	p := startImport(t, c, source.Addr, "--follow")
	p.AwaitOutput("Following: lag")
	p.awaitApplied(client, c.DialDatabase(5)) // the stream has no SELECT
}

func TestImportByScan(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis(t), harness.Up(t, "--durability", "none")
	client := source.Dial()
	runCommands(t, client, "CONFIG SET rdbcompression no", "SET lock v EX 1000", "SADD set a b", "XADD s 1 f v", "XGROUP CREATE s g 0",
		"XREADGROUP GROUP g c STREAMS s >", "ZADD schedule -inf first", "SELECT 1", "SET other 1", "SELECT 0")
	var commands [][]string
	for i := range 1500 { // more than one page of SCAN
		commands = append(commands, []string{"SET", "key:" + strconv.Itoa(i), "v"})
	}
	for i := range 90 { // each of these keys is over 8 MiB
		element := strconv.Itoa(i) + strings.Repeat("x", 100_000)
		commands = append(commands, []string{"RPUSH", "queue", element}, []string{"ZADD", "schedule", strconv.Itoa(i) + ".5", element},
			[]string{"HSET", "hash", strconv.Itoa(i), element})
	}
	client.Pipeline(commands)
	hasFunctions := !client.Do("FUNCTION", "LOAD", "#!lua name=library\nredis.register_function('f', function() return 1 end)").IsError()

	runCommands(t, client, "ACL SETUSER hosted on ~* &* +@all -@admin -memory >password", "ACL SETUSER limited on ~* &* +@all -psync >password")
	startImport(t, c, "hosted:password@"+source.Addr, "--map", "0:3", "--cutover").expectExit(1, "it refuses REPLICAOF", "Nothing was imported")
	p := startImport(t, c, "hosted:password@"+source.Addr, "--map", "0:3", "--follow")
	p.expectExit(0, "writers and workers must be stopped", "Copied 1,506 keys", "Left out 1 key of database 1")
	target := c.DialDatabase(3)
	for _, args := range [][]string{{"LRANGE", "queue", "0", "-1"}, {"ZRANGE", "schedule", "0", "-1", "WITHSCORES"}, {"HMGET", "hash", "0", "45", "89"}} {
		if !slices.Equal(target.Do(args...).Texts(), client.Do(args...).Texts()) {
			t.Errorf("%s gives another reply than on the source", args)
		}
	}
	if hasFunctions {
		target.Expect("1", "FCALL", "f", "0")
	}
	p = startImport(t, c, "limited:password@"+source.Addr, "--map", "0:4", "--cutover", "--yes")
	p.expectExit(0, "Compared 1,506 keys: both sides are equal", "3 of over 8.0 MiB")
	harness.ExpectIn(t, client.Do("LPOP", "queue").Text, "READONLY")
}

func TestFollowStartsAgainAtTheOutputBufferLimit(t *testing.T) {
	t.Parallel()
	source, c := harness.Redis(t, diskFlags...), harness.Up(t)
	client := source.Dial()
	client.Expect("+OK", "CONFIG", "SET", "client-output-buffer-limit", "replica 2mb 0 0")
	runCommands(t, client, "SET key v", "CONFIG SET rdb-key-save-delay 1000000000") // the source kills this save when its replica is gone
	p := startImport(t, c, source.Addr, "--map", "0:3", "--cutover", "--yes")
	p.AwaitOutput("Copying a snapshot")
	runCommands(t, client, "CONFIG SET rdb-key-save-delay 0", "RPUSH queue "+strings.Repeat("x", 1200<<10))
	p.AwaitOutput("may disconnect it from 2.0 MiB on")
	runCommands(t, client, "RPUSH queue "+strings.Repeat("x", 1200<<10))
	p.expectExit(0, "the transfer of the snapshot failed", "Compared 2 keys")
}
