package live

import (
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"time"

	"sluice/wire/resp"
)

const (
	// largeKeySize is the memory from which a key is not read whole. It also bounds each batch of other keys.
	largeKeySize = 8 << 20
	scanCount    = "1000"

	// The replies of PTTL and PEXPIRETIME other than a time.
	noExpiry, noKey = -1, -2
)

// scanKeys passes the keys of the selected database to visit, a page at a time.
func scanKeys(conn *connection, visit func(keys []string) error) error {
	for cursor := "0"; ; {
		page, err := conn.call("SCAN", cursor, "COUNT", scanCount)
		if err != nil {
			return err
		} else if len(page.elements) != 2 {
			return fmt.Errorf("the reply to SCAN has %d elements", len(page.elements))
		}
		var keys []string
		for _, key := range page.elements[1].elements {
			keys = append(keys, string(key.text))
		}
		if err := visit(keys); err != nil {
			return err
		}
		if cursor = string(page.elements[0].text); cursor == "0" {
			return nil
		}
	}
}

// queryNumbers returns the integer reply to `command... key` for each key, or 0 for null.
func queryNumbers(conn *connection, keys []string, command ...string) ([]int64, error) {
	numbers := make([]int64, len(keys))
	return numbers, conn.callForEach(keys, func(i int, value reply, err error) error {
		numbers[i] = value.number
		return err
	}, command...)
}

// splitBySize yields ranges of indexes whose sizes add up to at most largeKeySize. A larger one has its own range.
func splitBySize(sizes []int64) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		var end int
		for start := 0; start < len(sizes); start = end {
			total := sizes[start]
			for end = start + 1; end < len(sizes) && total+sizes[end] <= largeKeySize; end++ {
				total += sizes[end]
			}
			if !yield(start, end) {
				return
			}
		}
	}
}

// A comparer compares a fenced source with Sluice. Neither deletes expired keys meanwhile, but the source hides them.
type comparer struct {
	source, target    *connection
	hasAbsoluteExpiry bool // without it, a replicated expiry is later by the lag
	onProgress        func()

	digester             digester
	keyCount, largeCount int64
}

// A differenceError names the first key that differs.
type differenceError struct {
	sourceDatabase int
	key, problem   string
}

func (e *differenceError) Error() string {
	return fmt.Sprintf("the two sides differ in key %.128q of source database %d: %s; a client of Sluice may have changed it", e.key, e.sourceDatabase, e.problem)
}

func (c *comparer) compareDatabase(source, target int) error {
	var sizes [2]reply
	for i, side := range []struct {
		conn *connection
		db   int
	}{{c.source, source}, {c.target, target}} {
		_, err := side.conn.call("SELECT", strconv.Itoa(side.db))
		if err == nil {
			sizes[i], err = side.conn.call("DBSIZE")
		}
		if err != nil {
			return err
		}
	}
	err := scanKeys(c.target, func(keys []string) error { return c.compareKeys(source, keys) })
	if err != nil || sizes[0].number == sizes[1].number {
		return err
	}
	return scanKeys(c.source, func(keys []string) error { return c.findMissingKey(source, keys) })
}

func (c *comparer) findMissingKey(db int, keys []string) error {
	return c.target.callForEach(keys, func(i int, exists reply, err error) error {
		if err != nil || exists.number > 0 {
			return err
		}
		if exists, err = c.source.call("EXISTS", keys[i]); err != nil || exists.number == 0 { // Redis 6.2 scans expired keys
			return err
		}
		return &differenceError{db, keys[i], "Sluice lacks it"}
	}, "EXISTS")
}

func (c *comparer) compareKeys(db int, keys []string) error {
	sizes, err := queryNumbers(c.target, keys, "MEMORY", "USAGE")
	if err != nil {
		return err
	}
	for start, end := range splitBySize(sizes) {
		if err := c.compareBatch(db, keys[start:end], sizes[start] > largeKeySize); err != nil {
			return err
		}
	}
	c.keyCount += int64(len(keys))
	c.onProgress()
	return nil
}

// A keyState is what one side has of a key.
type keyState struct {
	payload reply  // of DUMP
	outline string // in its place for a large key: the type and the length
	expires int64
}

func (c *comparer) compareBatch(db int, keys []string, isLarge bool) error {
	expiryCommand := "PEXPIRETIME"
	actual, err := readKeyStates(c.target, keys, expiryCommand, isLarge)
	if err != nil {
		return err
	}
	if !c.hasAbsoluteExpiry {
		expiryCommand = "PTTL"
	}
	expected, err := readKeyStates(c.source, keys, expiryCommand, isLarge)
	if err != nil {
		return err
	}
	if c.digester.expiredUntil, err = readClock(c.source); err != nil {
		return err
	}
	if isLarge {
		c.largeCount++
	}
	for i, key := range keys {
		if problem, err := c.findDifference(&expected[i], &actual[i]); err != nil {
			return fmt.Errorf("key %.128q of database %d: %w", key, db, err)
		} else if problem != "" {
			return &differenceError{db, key, problem}
		}
	}
	return nil
}

func (c *comparer) findDifference(expected, actual *keyState) (problem string, err error) {
	isDue := actual.expires > 0 && (actual.expires <= c.digester.expiredUntil || !c.hasAbsoluteExpiry)
	if expected.expires == noKey && isDue {
		return "", nil
	}
	expectedDigest, expectedErr := c.digester.computeDigest(expected.payload)
	actualDigest, actualErr := c.digester.computeDigest(actual.payload)
	switch isEqual := expectedDigest == actualDigest && expected.outline == actual.outline; {
	case expectedErr != nil || actualErr != nil:
		return "", cmp.Or(expectedErr, actualErr)
	case expected.expires == noKey && isEqual: // a hash whose fields have all expired
		return "", nil
	case expected.expires == noKey:
		return "the source lacks it", nil
	case !isEqual:
		return "its value differs", nil
	case (expected.expires == noExpiry) != (actual.expires == noExpiry), c.hasAbsoluteExpiry && expected.expires != actual.expires:
		return "its expiry differs", nil
	}
	return "", nil
}

var lengthCommands = map[string]string{"string": "STRLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "hash": "HLEN", "stream": "XLEN"}

// readKeyStates reads the expiries last, so that a key that expires meanwhile has noKey.
func readKeyStates(conn *connection, keys []string, expiryCommand string, isLarge bool) (states []keyState, err error) {
	states = make([]keyState, len(keys))
	if isLarge {
		states[0].payload.isNull = true
		states[0].outline, err = readOutline(conn, keys[0])
	} else {
		err = conn.callForEach(keys, func(i int, payload reply, err error) error {
			states[i].payload = payload
			return err
		}, "DUMP")
	}
	if err != nil {
		return nil, err
	}
	return states, conn.callForEach(keys, func(i int, expires reply, err error) error {
		states[i].expires = expires.number
		return err
	}, expiryCommand)
}

func readOutline(conn *connection, key string) (string, error) {
	keyType, err := conn.call("TYPE", key)
	var length reply
	if command := lengthCommands[string(keyType.text)]; command != "" {
		length, err = conn.call(command, key)
	}
	return fmt.Sprintf("%s of %d", keyType.text, length.number), err
}

// readClock returns a server's time in Unix milliseconds.
func readClock(conn *connection) (int64, error) {
	now, err := conn.call("TIME")
	if err != nil || len(now.elements) != 2 {
		return 0, cmp.Or(err, fmt.Errorf("the reply to TIME has %d elements", len(now.elements)))
	}
	seconds, _ := resp.ParseInt(now.elements[0].text)
	micros, _ := resp.ParseInt(now.elements[1].text)
	return time.Unix(seconds, micros*1000).UnixMilli(), nil
}
