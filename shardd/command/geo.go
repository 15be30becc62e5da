package command

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"strings"

	"sluice/shardd/store/geo"
	"sluice/shardd/store/zset"
	"sluice/wire/resp"
)

func init() {
	register(map[string]Handler{
		"geoadd":  geoadd,
		"geodist": geodist,
		"geopos":  func(c *Context) error { return describePoints(c, (*Context).writePoint, (*Context).NullArray) },
		"geohash": func(c *Context) error { return describePoints(c, (*Context).writeGeohash, (*Context).Null) },
	})
}

func parsePoint(args [][]byte) (p geo.Point, err error) {
	if p.Longitude, err = parseFloat(args[0]); err != nil {
		return p, err
	}
	if p.Latitude, err = parseFloat(args[1]); err != nil || p.IsValid() {
		return p, err
	}
	pair := strconv.FormatFloat(p.Longitude, 'f', 6, 64) + "," + strconv.FormatFloat(p.Latitude, 'f', 6, 64)
	return p, resp.Error("ERR invalid longitude,latitude pair " + strings.ToLower(strings.ReplaceAll(pair, "+", "")))
}

func parseUnit(arg []byte) (metersPerUnit float64, err error) {
	switch {
	case resp.Is(arg, "m"):
		return 1, nil
	case resp.Is(arg, "km"):
		return 1000, nil
	case resp.Is(arg, "ft"):
		return 0.3048, nil
	case resp.Is(arg, "mi"):
		return 1609.34, nil
	}
	return 0, resp.Error("ERR unsupported unit provided. please use M, KM, FT, MI")
}

func geoadd(c *Context) error {
	var o zaddOptions
	triples := c.Args[2:]
	for len(triples) > 0 && o.set(triples[0]) && !o.gt && !o.lt && !o.incr {
		triples = triples[1:]
	}
	if len(triples) == 0 || len(triples)%3 != 0 || (o.nx && o.xx) {
		return resp.ErrSyntax
	}
	scores := make([]float64, 0, 16)
	for i := 0; i < len(triples); i += 3 {
		p, err := parsePoint(triples[i:])
		if err != nil {
			return err
		}
		scores = append(scores, geo.EncodeScore(p))
	}
	return addScoredMembers(c, o, scores, triples[2:], 3)
}

func findPoint(z *zset.Set, member []byte) (p geo.Point, found bool) {
	if spot := findMember(z, member); spot.Found() {
		return geo.DecodeScore(spot.Score()), true
	}
	return p, false
}

func describePoints(c *Context, write func(*Context, geo.Point), writeMissing func(*Context)) error {
	z, err := read[*zset.Set](c, c.Args[1])
	c.Array(len(c.Args) - 2)
	for _, member := range c.Args[2:] {
		if p, found := findPoint(z, member); found {
			write(c, p)
		} else {
			writeMissing(c)
		}
	}
	return err
}

func geodist(c *Context) (err error) {
	metersPerUnit := 1.0
	if len(c.Args) > 5 {
		return resp.ErrSyntax
	}
	if len(c.Args) == 5 {
		if metersPerUnit, err = parseUnit(c.Args[4]); err != nil {
			return err
		}
	}
	z, err := read[*zset.Set](c, c.Args[1])
	from, foundFrom := findPoint(z, c.Args[2])
	if to, foundTo := findPoint(z, c.Args[3]); foundFrom && foundTo {
		c.writeDistance(geo.ComputeDistance(from, to) / metersPerUnit)
	} else {
		c.Null()
	}
	return err
}

func (c *Context) writeGeohash(p geo.Point) {
	text := geo.FormatGeohash(p)
	c.Bulk(text[:])
}

// writeDistance writes a string with four decimals.
func (c *Context) writeDistance(distance float64) {
	c.Bulk(appendFixedPoint(make([]byte, 0, 32), uint64(math.RoundToEven(distance*1e4)), 1e4))
}

// appendFixedPoint appends scaled/scale with all decimals. scale is a power of ten.
func appendFixedPoint(dst []byte, scaled, scale uint64) []byte {
	dst = strconv.AppendUint(dst, scaled/scale, 10)
	point := len(dst)
	dst = strconv.AppendUint(dst, scale+scaled%scale, 10)
	dst[point] = '.'
	return dst
}

// writePoint writes both coordinates with up to 17 decimals.
func (c *Context) writePoint(p geo.Point) {
	c.Array(2)
	for _, degrees := range [...]float64{p.Longitude, p.Latitude} {
		text := appendDegrees(make([]byte, 0, 32), degrees)
		if c.Proto == resp.RESP3 {
			c.Buf = append(append(append(c.Buf, ','), text...), "\r\n"...)
		} else {
			c.Bulk(text)
		}
	}
}

// appendDegrees is %.17f without trailing zeros, for a decoded coordinate. strconv needs big numbers for that many digits.
func appendDegrees(dst []byte, degrees float64) []byte {
	const scale = 1e17
	if degrees < 0 {
		dst = append(dst, '-')
	}
	whole, fraction := math.Modf(math.Abs(degrees))
	// A decoded coordinate is a multiple of 2^-64, so its fraction converts exactly.
	decimals, remainder := bits.Mul64(uint64(fraction*(1<<64)), scale)
	if remainder > 1<<63 || (remainder == 1<<63 && decimals%2 == 1) {
		decimals++
	}
	dst = appendFixedPoint(dst, uint64(whole)*scale+decimals, scale)
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}
