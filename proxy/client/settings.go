package client

import (
	"errors"
	"time"

	"sluice/proxy/upstream"
	"sluice/router/slot"
	"sluice/wire/link"
	"sluice/wire/resp"
)

// settingsTimeout bounds the wait for a busy shard, which still gets the settings before the client's next command.
const settingsTimeout = 2 * time.Second

// adoptSettings applies settings that are newer than the worker's. They come with
// the map, or sooner from the worker that changed them.
func (w *Worker) adoptSettings(next slot.Settings) {
	if next.Epoch > w.settings.Epoch {
		w.applySettings(next)
	}
}

// applySettings is where each feature reads its settings.
func (w *Worker) applySettings(next slot.Settings) {
	w.settings = next
	w.librariesMayPublish = mayLibrariesPublish(next)
	w.applyUsers()
	w.applyPause()
}

// updateSettings suspends the client and publishes a change. Once the available shards
// and proxies have applied it, the reply is what writeReply writes; or else the error.
// change may run several times on any goroutine, so it must not use the request's memory.
func (c *client) updateSettings(change func(values map[string]string) error, writeReply func(*resp.Writer)) {
	c.suspend()
	c.publishSettings(change, func(err error) {
		if err != nil {
			c.resume()
			c.replyError(describeSettingsError(err))
			return
		}
		writer := c.newWriter()
		writeReply(writer)
		c.resumeWith(writer.Buf)
	})
}

// publishSettings is updateSettings for a client that is suspended, and that done resumes.
func (c *client) publishSettings(change func(values map[string]string) error, done func(error)) {
	w, cluster := c.worker, c.worker.pool.Map().Cluster
	w.config.Process.UpdateMap(func(m *slot.Map) error {
		if m.Cluster != cluster || cluster == "" {
			return errors.New("etcd does not hold this cluster's slot map")
		}
		return m.ChangeSettings(change)
	}, func(published *slot.Map, err error) {
		if w.pool.ReadClock(); err != nil {
			done(err)
			return
		}
		w.distributeSettings(published.Settings, func() { done(nil) })
	})
}

func describeSettingsError(err error) error {
	if _, isReply := errors.AsType[resp.Error](err); isReply {
		return err
	}
	if errors.Is(err, slot.ErrSettingsSize) {
		return resp.Error("ERR " + err.Error())
	}
	return resp.Error("ERR the change is not confirmed, and may or may not take effect: " + err.Error())
}

func makeSettingsFrame(settings slot.Settings) link.Frame {
	return link.Frame{Kind: link.KindShard, Body: resp.AppendCommand(nil, "SLUICE", "SETTINGS", string(settings.Encode()))}
}

// sendSettings puts the worker's settings ahead of its next requests on those of links that are connected.
func (w *Worker) sendSettings(links ...*upstream.Link) {
	if w.settings.Epoch == 0 {
		return
	}
	f := makeSettingsFrame(w.settings)
	for _, l := range links {
		l.SendOneWay(f)
	}
}

// distributeSettings gives the shards the settings first, since a proxy that has them may rely on that.
func (w *Worker) distributeSettings(settings slot.Settings, done func()) {
	f := makeSettingsFrame(settings)
	w.pool.SendToEach(w.pool.ListLinks((*upstream.Link).IsAvailable), f, upstream.FailsIfAbsent, settingsTimeout, func([]upstream.Answer) {
		w.broadcast(query{Action: actionAdoptSettings, Settings: settings}, func([]answer) { done() })
	})
}
