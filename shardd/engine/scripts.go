package engine

import (
	"cmp"
	"fmt"

	handler "sluice/shardd/command"
	"sluice/shardd/record"
	"sluice/shardd/script"
	"sluice/wire/resp"
)

const (
	maxScripts     = 10_000
	maxScriptBytes = 128 << 20 // of all cached scripts, with their code

	// One run may take half of the shard's memory limit, within these bounds.
	minScriptMemory, maxScriptMemory = 64 << 20, 512 << 20

	errNoScript     resp.Error = "NOSCRIPT No matching script. Please use EVAL."
	errNegativeKeys resp.Error = "ERR Number of keys can't be negative"
)

// scripts is the shard's Lua state and script cache, and the host of its scripts.
type scripts struct {
	engine   *Engine
	runner   *script.Runner
	cache    *script.Cache
	tenants  tenantScripts
	running  script.Request // its Script is nil between runs
	request  resp.Request   // the script's command
	killed   bool
	database int // that the script has selected

	hasUsedDatabase bool  // the script has used a key or published, so it cannot run again in another
	redirect        error // set once it is known that it must
	maxMemory       int64 // that one run may take
	maxOutput       int   // the getOutputSize past which the current run is stopped
}

func (s *scripts) init(e *Engine) {
	s.engine, s.cache = e, script.NewCache(maxScripts, maxScriptBytes)
	s.maxMemory = min(max(cmp.Or(e.config.MaxMemory/2, maxScriptMemory), minScriptMemory), maxScriptMemory)
	s.runner = script.NewRunner(script.Config{
		Host: s, MaxMemory: s.maxMemory, DataSize: func() int64 { return e.keys.Size() }, Log: e.config.Log,
		Authorize: e.access.authorizeInScript, IsAllowed: e.access.isAllowed,
	})
}

func (s *scripts) listHandlers() map[string]handler.Handler {
	return map[string]handler.Handler{
		"eval":          func(c *handler.Context) error { return s.eval(c, "eval", false) },
		"eval_ro":       func(c *handler.Context) error { return s.eval(c, "eval_ro", true) },
		"evalsha":       func(c *handler.Context) error { return s.evalDigest(c, "evalsha", false) },
		"evalsha_ro":    func(c *handler.Context) error { return s.evalDigest(c, "evalsha_ro", true) },
		"script|load":   func(c *handler.Context) error { return s.loadAndReply(c.Args[2], true) },
		"select":        s.selectDatabase,
		"script|exists": s.exists,
		"script|flush":  s.flush,
	}
}

func scriptRequest(args [][]byte, readOnly bool) (r script.Request, err error) {
	keys, ok := resp.ParseInt(args[2])
	switch args = args[3:]; {
	case !ok:
		return r, resp.ErrNotInteger
	case keys > int64(len(args)):
		return r, resp.ErrKeyCount
	case keys < 0:
		return r, errNegativeKeys
	}
	return script.Request{Keys: args[:keys], Args: args[keys:], ReadOnly: readOnly}, nil
}

func (s *scripts) eval(c *handler.Context, name string, readOnly bool) error {
	request, err := scriptRequest(c.Args, readOnly)
	if err != nil {
		return err
	}
	if request.Script, err = s.load(c.Args[1], false); err != nil {
		return err
	}
	s.tenants.noteLoaded(request.Script.Digest)
	return s.run(name, request)
}

func (s *scripts) evalDigest(c *handler.Context, name string, readOnly bool) error {
	if len(c.Args[1]) != 2*len(script.Digest{}) {
		return errNoScript
	}
	request, err := scriptRequest(c.Args, readOnly)
	if err != nil {
		return err
	}
	if request.Script = s.find(c.Args[1]); request.Script == nil {
		return errNoScript
	}
	if !request.Script.Pinned { // its client counts on its being here
		s.keep(request.Script, true)
	}
	return s.run(name, request)
}

func (s *scripts) find(digest []byte) *script.Script {
	if d, ok := script.ParseDigest(digest); ok && !s.tenants.isHidden(d) {
		return s.cache.Get(d)
	}
	return nil
}

// load returns the script with a body, and caches it.
func (s *scripts) load(body []byte, pin bool) (loaded *script.Script, err error) {
	if loaded = s.cache.Find(body); loaded == nil {
		if loaded, err = s.runner.Compile(body); err != nil {
			return nil, err
		}
	} else if loaded.Pinned || !pin {
		return loaded, nil
	}
	s.keep(loaded, pin)
	return loaded, nil
}

func (s *scripts) loadAndReply(body []byte, pin bool) error {
	loaded, err := s.load(body, pin)
	if err == nil {
		s.tenants.noteLoaded(loaded.Digest)
		s.engine.executor.BulkString(loaded.Digest.String())
	}
	return err
}

func (s *scripts) keep(kept *script.Script, pin bool) {
	e := s.engine
	s.cache.Add(kept, pin)
	if e.keys.Replaying { // the journal says what was evicted
		return
	}
	x := &e.executor
	if x.recording() {
		r := scriptRecord(kept)
		if x.record(r); x.export != nil {
			x.export.add(r)
		}
	}
	evicted := s.cache.Trim(kept)
	for _, digest := range evicted {
		x.record(&record.Record{Type: record.DropScript, Body: digest[:]})
	}
	if e.stats.evictedScripts += int64(len(evicted)); len(evicted) > 0 {
		e.publisher.noteScriptsDropped()
	}
}

func scriptRecord(s *script.Script) *record.Record {
	r := &record.Record{Type: record.Script, Body: []byte(s.Body)}
	if s.Pinned {
		r.Number = 1
	}
	return r
}

func (s *scripts) exists(c *handler.Context) error {
	c.Array(len(c.Args) - 2)
	for _, digest := range c.Args[2:] {
		c.Flag(s.find(digest) != nil)
	}
	return nil
}

func (s *scripts) flush(c *handler.Context) error {
	if len(c.Args) > 3 || (len(c.Args) == 3 && !resp.Is(c.Args[2], "sync") && !resp.Is(c.Args[2], "async")) {
		return resp.ErrScriptFlushOption
	}
	s.cache.Flush()
	s.engine.executor.record(&record.Record{Type: record.DropScript})
	s.engine.executor.changed = true
	s.engine.publisher.noteScriptsDropped()
	c.OK()
	return nil
}

// apply replays a record.Script or record.DropScript.
func (s *scripts) apply(r *record.Record) error {
	switch {
	case r.Type == record.Script:
		_, err := s.load(r.Body, r.Number == 1)
		return err
	case len(r.Body) == 0:
		s.cache.Flush()
	case len(r.Body) == len(script.Digest{}):
		s.cache.Drop(script.Digest(r.Body))
	default:
		return fmt.Errorf("a script's digest of %d bytes", len(r.Body))
	}
	return nil
}

// appendRecords appends a record.Script for each cached script.
func (s *scripts) appendRecords(dst []byte) []byte {
	for _, cached := range s.cache.All() {
		dst = scriptRecord(cached).Append(dst)
	}
	return dst
}
