package live

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"sluice/cmd/transfer"
	"sluice/shardd/rdb"
	"sluice/shardd/store/value"
	"sluice/wire/resp"
)

// copyByScan copies from a source that refuses PSYNC. A cutover fences the source first.
func (im *importer) copyByScan(ctx context.Context, refusal error) error {
	if im.Cutover {
		im.console.printLine("Cannot follow: %v. Copying by SCAN and DUMP instead, after the source is fenced.", refusal)
		return im.cutOverByScan(ctx)
	}
	im.console.printLine("Copying by SCAN and DUMP, because %v. That is no snapshot: writers and workers must be stopped.", refusal)
	if im.Follow {
		im.console.printLine("Warning: --follow needs PSYNC, so the import ends after one copy.")
		im.Follow, im.Target.KeepsExpired = false, false
	}
	if err := im.scanDatabases(ctx); err != nil {
		return err
	}
	const changeCount = "rdb_changes_since_last_save"
	// A save resets the count, which hides the writes before it.
	if after, _ := im.source.getInfo(ctx, "persistence"); after[changeCount] != im.server[changeCount] && after.getNumber(changeCount) > 0 {
		im.console.printLine("Warning: the source took writes during the copy, so jobs may be missing or doubled. Stop its writers, run FLUSHDB on Sluice, and import again.")
	}
	return nil
}

func (im *importer) cutOverByScan(ctx context.Context) error {
	for _, step := range []func(context.Context) error{im.askForConfirmation, im.prepareFence, im.fence.set, im.scanDatabases} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return im.compareSides(ctx)
}

func (im *importer) scanDatabases(ctx context.Context) error {
	keyspace, err := im.source.getInfo(ctx, "keyspace")
	if err != nil {
		return err
	}
	s := &scanner{target: im.Target, server: im.server, summary: transfer.Summary{Copied: map[int]int64{}, Skipped: map[int]int64{}}}
	if s.conn, err = im.Source.dial(ctx); err != nil {
		return err
	}
	defer s.conn.close()
	keyCounts, progressLimiter := keyspace.getKeyCounts(), newProgressLimiter()
	for _, s.db = range slices.Sorted(maps.Keys(keyCounts)) {
		if _, isCopied := im.Target.Databases.Lookup(s.db); !isCopied {
			s.summary.Skipped[s.db] = keyCounts[s.db]
			continue
		}
		if _, err = s.conn.call("SELECT", strconv.Itoa(s.db)); err == nil || s.db == 0 && isErrorReply(err) {
			err = scanKeys(s.conn, func(keys []string) error {
				progressLimiter.Do(func() {
					im.console.showStatus("Copying database %d: %s of %s keys.", s.db, humanize.Comma(s.summary.Copied[s.db]), humanize.Comma(keyCounts[s.db]))
				})
				return s.copyKeys(ctx, keys)
			})
		}
		if err != nil {
			return fmt.Errorf("cannot copy database %d: %w", s.db, err)
		}
	}
	if err := s.copyFunctions(ctx); isErrorReply(err) {
		im.console.printLine("Warning: no functions were copied, because the source refuses FUNCTION LIST (%.80s).", err.Error())
	} else if err != nil {
		return err
	}
	return im.commitCopy(ctx, &s.summary)
}

// A scanner loads the keys of one database at a time. It reads a large list or sorted set in ranges,
// so that the source does not have to serialize it at once, and decodes any other large value as it arrives.
type scanner struct {
	conn    *connection
	target  *transfer.Target
	server  serverInfo
	db      int
	summary transfer.Summary
}

func (s *scanner) copyKeys(ctx context.Context, keys []string) error {
	expiries, err := s.readExpiries(keys)
	if err != nil {
		return err
	}
	sizes, err := s.estimateSizes(keys)
	if err != nil {
		return err
	}
	for start, end := range splitBySize(sizes) {
		if sizes[start] > largeKeySize {
			if isCopied, err := s.copyRanges(ctx, keys[start], expiries[start]); err != nil {
				return err
			} else if isCopied {
				continue
			}
		}
		for _, key := range keys[start:end] {
			s.conn.send("DUMP", key)
		}
		err = s.conn.flush()
		for i := start; i < end && err == nil; i++ {
			err = s.loadPayload(ctx, keys[i], expiries[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readExpiries returns Unix milliseconds, or 0 for never.
func (s *scanner) readExpiries(keys []string) ([]int64, error) {
	command, origin := "PEXPIRETIME", int64(0)
	if !s.server.hasAbsoluteExpiry() {
		command, origin = "PTTL", time.Now().UnixMilli()
	}
	expiries, err := queryNumbers(s.conn, keys, command)
	for i, expires := range expiries {
		if expiries[i] = origin + expires; expires < 0 {
			expiries[i] = 0
		}
	}
	return expiries, err
}

// estimateSizes takes every list and sorted set for large if the source refuses MEMORY USAGE.
func (s *scanner) estimateSizes(keys []string) ([]int64, error) {
	const assumedSize = largeKeySize / 100
	sizes, isRefused := make([]int64, len(keys)), false
	err := s.conn.callForEach(keys, func(i int, size reply, err error) error {
		if sizes[i] = size.number; isErrorReply(err) {
			isRefused, err = true, nil
		}
		return err
	}, "MEMORY", "USAGE")
	if err != nil || !isRefused {
		return sizes, err
	}
	return sizes, s.conn.callForEach(keys, func(i int, keyType reply, err error) error {
		if sizes[i] = assumedSize; isAnyOf(keyType.text, "list", "zset") {
			sizes[i] = largeKeySize + 1
		}
		return err
	}, "TYPE")
}

// loadPayload reads one reply to DUMP.
func (s *scanner) loadPayload(ctx context.Context, key string, expires int64) error {
	length, err := s.conn.readBulkLength()
	if err != nil {
		return fmt.Errorf("DUMP of key %.128q: %w", key, err)
	} else if length < 0 {
		return nil
	}
	if s.summary.Copied[s.db]++; length <= largeKeySize {
		payload, err := s.conn.readBulk(length)
		if err != nil {
			return err
		}
		return s.target.LoadPayload(ctx, s.db, []byte(key), payload, expires)
	}
	payload := io.LimitReader(s.conn, length+int64(len("\r\n")))
	err = s.target.LoadValue(ctx, s.db, []byte(key), expires, func(visitor rdb.Visitor) error {
		reader := rdb.NewReader(payload)
		if reader.Version = rdb.VersionRedis88; s.server.getMajorVersion("valkey_version") >= 9 { // the payload's own comes last
			reader.Version = rdb.VersionValkey9
		}
		return reader.ReadValue(rdb.Type(reader.ReadUint8()), visitor)
	})
	if err == nil {
		_, err = io.Copy(io.Discard, payload)
	}
	return err
}

// copyRanges copies a list or a sorted set, and reports false for any other type.
func (s *scanner) copyRanges(ctx context.Context, key string, expires int64) (isCopied bool, err error) {
	keyType, err := s.conn.call("TYPE", key)
	if err != nil || !isAnyOf(keyType.text, "list", "zset") {
		return false, err
	}
	s.summary.Copied[s.db]++
	return true, s.target.LoadValue(ctx, s.db, []byte(key), expires, func(visitor rdb.Visitor) error {
		if resp.Is(keyType.text, "list") {
			visitor.BeginValue(value.List)
			return s.readRanges([]string{"LRANGE", key, "", ""}, 1, func(item []reply) error { return visitor.VisitListElement(item[0].text) })
		}
		visitor.BeginValue(value.SortedSet)
		return s.readRanges([]string{"ZRANGE", key, "", "", "WITHSCORES"}, 2, func(item []reply) error {
			score, ok := resp.ParseFloat(item[1].text)
			if !ok {
				return fmt.Errorf("invalid score %.40q", item[1].text)
			}
			return visitor.VisitScoredMember(item[0].text, score)
		})
	})
}

// readRanges fills in the range of a command, whose reply has itemSize elements for each item. It aims at batchSize bytes a reply.
func (s *scanner) readRanges(args []string, itemSize int, visit func(item []reply) error) error {
	const initialCount, maxCount = 16, 10_000
	for start, count := 0, initialCount; ; {
		args[2], args[3] = strconv.Itoa(start), strconv.Itoa(start+count-1)
		page, err := s.conn.call(args...)
		if err != nil {
			return err
		} else if len(page.elements)%itemSize != 0 {
			return errors.New("a member has no score")
		}
		byteCount := 1
		for item := range slices.Chunk(page.elements, itemSize) {
			if err := visit(item); err != nil {
				return err
			}
			byteCount += len(item[0].text)
		}
		if len(page.elements) < count*itemSize {
			return nil
		}
		start, count = start+count, max(min(count*batchSize/byteCount, 4*count, maxCount), 1)
	}
}

func (s *scanner) copyFunctions(ctx context.Context) error {
	if s.server.getMajorVersion("redis_version") < 7 {
		return nil
	}
	libraries, err := s.conn.call("FUNCTION", "LIST", "WITHCODE")
	for _, library := range libraries.elements {
		for field := range slices.Chunk(library.elements, 2) {
			if err == nil && len(field) == 2 && string(field[0].text) == "library_code" {
				s.summary.Functions = append(s.summary.Functions, string(field[1].text))
				err = s.target.LoadFunction(ctx, string(field[1].text))
			}
		}
	}
	return err
}
