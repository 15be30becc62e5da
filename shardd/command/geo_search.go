package command

import (
	"cmp"
	"math"
	"slices"

	"sluice/shardd/store/geo"
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"georadius":            geoSyntax{form: aroundPoint, stores: true}.search,
		"georadius_ro":         geoSyntax{form: aroundPoint}.search,
		"georadiusbymember":    geoSyntax{form: aroundMember, stores: true}.search,
		"georadiusbymember_ro": geoSyntax{form: aroundMember}.search,
		"geosearch":            geoSyntax{form: areaInOptions}.search,
		"geosearchstore":       geoSyntax{form: areaInOptions, stores: true}.search,
	})
}

// A geoSyntax is what distinguishes the search commands.
type geoSyntax struct {
	form   areaForm
	stores bool
}

// An areaForm says which arguments give the area.
type areaForm uint8

const (
	areaInOptions areaForm = iota // GEOSEARCH
	aroundPoint                   // GEORADIUS
	aroundMember                  // GEORADIUSBYMEMBER
)

// A geoQuery is a parsed search.
type geoQuery struct {
	geo.Area
	source *zset.Set // nil if the key is missing

	fromMember, fromPoint, byRadius   bool
	withDistance, withHash, withPoint bool

	order         int // 1 for ascending distance, -1 for descending, 0 for none
	count         int // 0 for no limit
	stopsAtCount  bool
	destination   [][]byte // none, or the key first
	storeDistance bool
}

func (q *geoQuery) parseAroundPoint(args [][]byte) (options [][]byte, err error) {
	if q.Center, err = parsePoint(args); err != nil {
		return nil, err
	}
	return args[4:], q.parseRadius(args[2:])
}

func (q *geoQuery) parseAroundMember(args [][]byte) (options [][]byte, err error) {
	if err = q.centerOnMember(args[0]); err != nil || q.source == nil {
		return args[3:], err
	}
	return args[3:], q.parseRadius(args[1:])
}

func (q *geoQuery) centerOnMember(member []byte) error {
	var found bool
	if q.Center, found = findPoint(q.source, member); !found && q.source != nil {
		return resp.Error("ERR could not decode requested zset member")
	}
	return nil
}

func (q *geoQuery) parseRadius(args [][]byte) (err error) {
	var ok bool
	switch q.Radius, ok = resp.ParseFloat(args[0]); {
	case !ok:
		return resp.Error("ERR need numeric radius")
	case q.Radius < 0:
		return resp.Error("ERR radius cannot be negative")
	}
	q.MetersPerUnit, err = parseUnit(args[1])
	return err
}

func (q *geoQuery) parseBox(args [][]byte) (err error) {
	var ok bool
	if q.Width, ok = resp.ParseFloat(args[0]); !ok {
		return resp.Error("ERR need numeric width")
	}
	switch q.Height, ok = resp.ParseFloat(args[1]); {
	case !ok:
		return resp.Error("ERR need numeric height")
	case q.Width < 0 || q.Height < 0:
		return resp.Error("ERR height or width cannot be negative")
	}
	q.MetersPerUnit, err = parseUnit(args[2])
	return err
}

// parseOption takes one option of any search command, and returns its number of arguments, or 0 if it is none.
func (q *geoQuery) parseOption(args [][]byte) (n int, err error) {
	switch option := args[0]; {
	case resp.Is(option, "withdist"):
		q.withDistance = true
	case resp.Is(option, "withhash"):
		q.withHash = true
	case resp.Is(option, "withcoord"):
		q.withPoint = true
	case resp.Is(option, "any"):
		q.stopsAtCount = true
	case resp.Is(option, "asc"):
		q.order = 1
	case resp.Is(option, "desc"):
		q.order = -1
	case resp.Is(option, "count") && len(args) > 1:
		count, err := parseInt(args[1])
		if err == nil && count <= 0 {
			err = resp.Error("ERR COUNT must be > 0")
		}
		q.count = int(min(count, math.MaxInt32))
		return 2, err
	default:
		return 0, nil
	}
	return 1, nil
}

// parseSearchOption takes one option that only GEOSEARCH and GEOSEARCHSTORE have.
func (q *geoQuery) parseSearchOption(args [][]byte) (n int, err error) {
	switch option := args[0]; {
	case resp.Is(option, "storedist") && q.destination != nil:
		q.storeDistance = true
		return 1, nil
	case resp.Is(option, "frommember") && len(args) > 1 && !q.fromPoint:
		q.fromMember = true
		return 2, q.centerOnMember(args[1])
	case resp.Is(option, "fromlonlat") && len(args) > 2 && !q.fromMember:
		q.fromPoint = true
		q.Center, err = parsePoint(args[1:])
		return 3, err
	case resp.Is(option, "byradius") && len(args) > 2 && !q.IsBox:
		q.byRadius = true
		return 3, q.parseRadius(args[1:])
	case resp.Is(option, "bybox") && len(args) > 3 && !q.byRadius:
		q.IsBox = true
		return 4, q.parseBox(args[1:])
	}
	return 0, resp.ErrSyntax
}

func (s geoSyntax) parseQuery(c *Context, q *geoQuery) (err error) {
	args, isSearch := c.Args[1:], s.form == areaInOptions
	if isSearch && s.stores {
		q.destination, args = args, args[1:]
	}
	q.source, err = read[*zset.Set](c, args[0])
	switch args = args[1:]; {
	case err != nil:
	case s.form == aroundPoint:
		args, err = q.parseAroundPoint(args)
	case s.form == aroundMember:
		args, err = q.parseAroundMember(args)
	}
	var n int // of the arguments that an option takes
	for ; len(args) > 0 && err == nil; args = args[n:] {
		switch n, err = q.parseOption(args); {
		case n > 0:
		case isSearch:
			n, err = q.parseSearchOption(args)
		case s.stores && len(args) > 1 && (resp.Is(args[0], "store") || resp.Is(args[0], "storedist")):
			q.destination, q.storeDistance, n = args[1:], resp.Is(args[0], "storedist"), 2
		default:
			err = resp.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	return q.checkOptions(c.Args[0], isSearch)
}

func (q *geoQuery) checkOptions(command []byte, isSearch bool) error {
	const incompatible = " is not compatible with WITHDIST, WITHHASH and WITHCOORD options"
	switch conflicts := q.destination != nil && q.countDetails() > 0; {
	case conflicts && isSearch:
		return resp.Error("ERR GEOSEARCHSTORE" + incompatible)
	case conflicts:
		return resp.Error("ERR STORE option in GEORADIUS" + incompatible)
	case isSearch && !q.fromMember && !q.fromPoint:
		return resp.Error("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for " + string(command))
	case isSearch && !q.byRadius && !q.IsBox:
		return resp.Error("ERR exactly one of BYRADIUS and BYBOX can be specified for " + string(command))
	case q.stopsAtCount && q.count == 0:
		return resp.Error("ERR the ANY argument requires COUNT argument")
	case q.count > 0 && q.order == 0 && !q.stopsAtCount:
		q.order = 1
	}
	return nil
}

func (q *geoQuery) countDetails() (n int) {
	for _, isRequested := range [...]bool{q.withDistance, q.withHash, q.withPoint} {
		if isRequested {
			n++
		}
	}
	return n
}

// A geoMatch is a member within the area.
type geoMatch struct {
	member          []byte
	score, distance float64
	sequence        int // orders equal distances
}

// findMatches appends the members within the area, sorted and limited as the query says.
func (q *geoQuery) findMatches(matches []geoMatch) []geoMatch {
	filter, matchCount := geo.NewFilter(q.Area), 0
	for _, r := range q.AppendRanges(make([]geo.ScoreRange, 0, geo.MaxRanges)) {
		from := q.source.CountScores(r.Min, false)
		for member, score := range q.source.Range(from, q.source.Len(), false) {
			if score >= r.Max || (q.stopsAtCount && matchCount == q.count) {
				break
			}
			distance, isInside := filter.TestPoint(geo.DecodeScore(score))
			if !isInside {
				continue
			}
			matchCount++
			if matchCount > len(matches)+1 && q.order*cmp.Compare(distance, matches[q.count-1].distance) >= 0 {
				continue // it ranks after all that the last truncation kept
			}
			if len(matches) == cap(matches) && q.count == 0 { // one allocation for the rest of the cell
				matches = slices.Grow(matches, q.source.CountScores(r.Max, false)-from)
			}
			if matches = append(matches, geoMatch{member, score, distance, matchCount}); q.count > 0 && len(matches) > 2*q.count {
				matches = q.sortAndTruncate(matches)
			}
		}
	}
	return q.sortAndTruncate(matches)
}

func (q *geoQuery) sortAndTruncate(matches []geoMatch) []geoMatch {
	if order := q.order; order != 0 {
		slices.SortFunc(matches, func(a, b geoMatch) int {
			switch {
			case a.distance < b.distance:
				return -order
			case a.distance > b.distance:
				return order
			}
			return a.sequence - b.sequence
		})
	}
	if q.count > 0 && len(matches) > q.count {
		return slices.Delete(matches, q.count, len(matches))
	}
	return matches
}

func (s geoSyntax) search(c *Context) error {
	q := new(geoQuery)
	if err := s.parseQuery(c, q); err != nil {
		return err
	}
	var matches []geoMatch
	if q.source != nil {
		matches = q.findMatches(c.geoMatches[:0])
		defer c.keepGeoMatches(matches)
	}
	if q.destination == nil {
		q.writeMatches(c, matches)
		return nil
	}
	result := zset.New()
	for _, m := range matches {
		if q.storeDistance {
			m.score = m.distance / q.MetersPerUnit
		}
		result.Add(m.member, m.score)
	}
	event := "georadiusstore"
	if s.form == areaInOptions {
		event = "geosearchstore"
	}
	return c.storeResult(q.destination[0], result, sortedSetEvent, event)
}

// keepGeoMatches retains a small buffer for the next search, without its references to members.
func (c *Context) keepGeoMatches(matches []geoMatch) {
	const maxKeptCount = 4096
	if c.geoMatches = nil; cap(matches) <= maxKeptCount {
		clear(matches)
		c.geoMatches = matches
	}
}

func (q *geoQuery) writeMatches(c *Context, matches []geoMatch) {
	detailCount := q.countDetails()
	c.Array(len(matches))
	for _, m := range matches {
		if detailCount > 0 {
			c.Array(1 + detailCount)
		}
		c.Bulk(m.member)
		if q.withDistance {
			c.writeDistance(m.distance / q.MetersPerUnit)
		}
		if q.withHash {
			c.Int(int64(m.score))
		}
		if q.withPoint {
			c.writePoint(geo.DecodeScore(m.score))
		}
	}
}
