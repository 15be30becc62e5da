package live

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"sluice/router/topology"
)

// fencedTimeout bounds each wait for Sluice while the source is fenced.
const fencedTimeout = 30 * time.Second

// findProxy returns the URL of a running proxy, without a database.
func (im *importer) findProxy(ctx context.Context) (*url.URL, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	proxies, err := im.Cluster.Topology.Present(ctx, topology.RoleProxy)
	if err != nil {
		return nil, err
	} else if len(proxies) == 0 {
		return nil, errors.New("--cutover needs a running proxy for the clients to move to")
	}
	address := &url.URL{Scheme: "redis", Host: proxies[0].Addr}
	if host, port, _ := net.SplitHostPort(address.Host); net.ParseIP(host).IsUnspecified() {
		machine, _, _ := strings.Cut(proxies[0].ID, "/")
		address.Host = net.JoinHostPort(machine, port)
	}
	if proxies[0].TLS {
		address.Scheme = "rediss"
	}
	if im.Cluster.Shards.Password != nil {
		address.User = url.UserPassword("", "PASSWORD")
	}
	return address, nil
}

// askForConfirmation returns once the user has agreed to the cutover. The question survives a new copy.
func (im *importer) askForConfirmation(ctx context.Context) error {
	if im.IsConfirmed {
		return nil
	}
	im.console.printText("A cutover makes the source at %s refuse all writes and pops, in every database, and then compares each key.\n"+
		"Cut over now? [y/N] ", im.Source)
	if im.answers == nil {
		im.answers = make(chan string, 1)
		go func() {
			line, _ := bufio.NewReader(im.In).ReadString('\n')
			im.answers <- strings.ToLower(strings.TrimSpace(line))
		}()
	}
	select {
	case answer := <-im.answers:
		if im.IsConfirmed = slices.Contains([]string{"y", "yes"}, answer); !im.IsConfirmed {
			return errors.New("the cutover was declined")
		}
		return nil
	case <-ctx.Done():
		im.console.printLine("")
		return context.Cause(ctx)
	}
}

// prepareFence repeats the checks, since following may have lasted long.
func (im *importer) prepareFence(ctx context.Context) (err error) {
	if err = im.checkCutover(ctx); err == nil {
		im.fenceTime = time.Now()
		im.console.printLine("Fencing the source. If this process is killed, `%s` on the source undoes that.", unfenceCommand)
	}
	return err
}

func (im *importer) checkCutover(ctx context.Context) (err error) {
	if im.proxyURL, err = im.findProxy(ctx); err != nil {
		return err
	}
	return im.fence.checkPossible(ctx)
}

// cutOver fences the source, and returns nil once Sluice has the same data.
func (im *importer) cutOver(ctx context.Context, r *replica, stopReceiving func()) error {
	if err := im.prepareFence(ctx); err != nil {
		return err
	}
	if err := im.fence.setAfterDraining(ctx, r); err != nil {
		return err
	}
	stopReceiving()
	im.console.printLine("The source is read-only at offset %d.", im.fence.position.offset)
	if !waitUntil(ctx, fencedTimeout, func() bool { return r.appliedOffset.Load() == im.fence.position.offset }) {
		return fmt.Errorf("the rest of the stream was not applied within %v", fencedTimeout)
	}
	return im.compareSides(ctx)
}

func (im *importer) compareSides(ctx context.Context) (err error) {
	c := &comparer{hasAbsoluteExpiry: im.server.hasAbsoluteExpiry()}
	if c.source, err = im.Source.dial(ctx); err != nil {
		return err
	}
	defer c.source.close()
	if c.target, err = im.proxy.connect(ctx, fencedTimeout); err != nil {
		return err
	}
	defer c.target.close()
	progressLimiter := newProgressLimiter()
	c.onProgress = func() {
		progressLimiter.Do(func() { im.console.showStatus("Comparing: %s keys.", humanize.Comma(c.keyCount)) })
	}

	databases := im.destination.getDatabases()
	for _, source := range databases.ListSources() {
		if err := c.compareDatabase(source, databases[source]); errors.As(err, new(*differenceError)) {
			return err
		} else if err != nil {
			return fmt.Errorf("cannot compare database %d: %w", source, err)
		}
	}
	if err := im.fence.verify(ctx); err != nil {
		return err
	}
	im.console.printLine("Compared %s keys: both sides are equal.", humanize.Comma(c.keyCount))
	if c.largeCount > 0 {
		im.console.printLine("Of those, %d of over %s were compared by type, length and expiry.", c.largeCount, humanize.IBytes(largeKeySize))
	}
	return nil
}

func (im *importer) finishCutover(ctx context.Context) {
	databases := im.destination.getDatabases()
	im.resumeExpiry(ctx)
	im.console.printLine("Cut over in %.1f s. Point the clients at Sluice:", time.Since(im.fenceTime).Seconds())
	for _, source := range databases.ListSources() {
		im.console.printLine("  database %d: %s", source, im.proxyURL.JoinPath(strconv.Itoa(databases[source])))
	}
	if len(databases) == 0 {
		im.console.printLine("  %s", im.proxyURL)
	}
	im.console.printLine("The source is read-only until it restarts: shut it down, or run CONFIG REWRITE on it.\n"+
		"To undo, before any client has used Sluice: run FLUSHDB on the databases above, then `%s` on the source.\n"+
		"Later, move back with `sluice export`, since the source's jobs will have run.", unfenceCommand)
}
