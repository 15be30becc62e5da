// Package geo maps positions to the sorted-set scores that Redis gives them, and
// plans searches over those scores. A score is a 52-bit geohash: the interleaved
// bits of a cell's row (latitude, even bits) and column (longitude, odd bits).
//
// Explicit float64 conversions forbid fused multiply-add, so that positions are
// the same on every architecture.
package geo

import "math"

const (
	maxLongitude = 180.0
	maxLatitude  = 85.05112878 // the limit of the Web Mercator projection
	maxPrecision = 26          // bits per coordinate

	earthRadius      = 6372797.560856 // meters
	radiansPerDegree = math.Pi / 180
)

// A Point is a position in degrees.
type Point struct{ Longitude, Latitude float64 }

// IsValid reports whether the point can be indexed.
func (p Point) IsValid() bool {
	return math.Abs(p.Longitude) <= maxLongitude && math.Abs(p.Latitude) <= maxLatitude
}

// A cell is one rectangle of a grid with 2^precision rows and columns.
type cell struct {
	row, column uint32
	precision   int
}

func findCell(p Point, latitudeLimit float64, precision int) cell {
	scale := float64(uint64(1) << precision)
	return cell{
		row:       uint32((p.Latitude + latitudeLimit) / (2 * latitudeLimit) * scale),
		column:    uint32((p.Longitude + maxLongitude) / (2 * maxLongitude) * scale),
		precision: precision,
	}
}

func (c cell) interleaveBits() uint64 { return spreadBits(c.row) | spreadBits(c.column)<<1 }

func spreadBits(n uint32) uint64 {
	x := uint64(n)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & 0x0f0f0f0f0f0f0f0f
	x = (x | x<<2) & 0x3333333333333333
	return (x | x<<1) & 0x5555555555555555
}

func gatherEvenBits(x uint64) uint32 {
	x &= 0x5555555555555555
	x = (x | x>>1) & 0x3333333333333333
	x = (x | x>>2) & 0x0f0f0f0f0f0f0f0f
	x = (x | x>>4) & 0x00ff00ff00ff00ff
	x = (x | x>>8) & 0x0000ffff0000ffff
	return uint32(x | x>>16)
}

// computeBounds returns the south-west and north-east corners.
func (c cell) computeBounds() (low, high Point) {
	size := 1 / float64(uint64(1)<<c.precision)
	edge := func(index uint32, limit float64) float64 { return float64(float64(index)*size*(2*limit)) - limit }
	return Point{edge(c.column, maxLongitude), edge(c.row, maxLatitude)},
		Point{edge(c.column+1, maxLongitude), edge(c.row+1, maxLatitude)}
}

// EncodeScore returns the score of a valid point.
func EncodeScore(p Point) float64 {
	return float64(findCell(p, maxLatitude, maxPrecision).interleaveBits())
}

// DecodeScore returns the center of a score's cell. Any score gives a valid point.
func DecodeScore(score float64) Point {
	hash := convertToUnsigned(score)
	low, high := cell{gatherEvenBits(hash), gatherEvenBits(hash >> 1), maxPrecision}.computeBounds()
	return Point{
		max(-maxLongitude, min((low.Longitude+high.Longitude)/2, maxLongitude)),
		max(-maxLatitude, min((low.Latitude+high.Latitude)/2, maxLatitude)),
	}
}

// convertToUnsigned is C's conversion on x86-64, also for the out-of-range scores that ZADD can store.
func convertToUnsigned(score float64) uint64 {
	switch {
	case score >= 1<<64:
		return 0
	case score >= 0:
		return uint64(score)
	}
	return uint64(int64(max(score, math.MinInt64)))
}

// FormatGeohash returns the standard base-32 geohash, whose latitudes span ±90°. A score has no bits for the last digit.
func FormatGeohash(p Point) (text [11]byte) {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	hash := findCell(p, 90, maxPrecision).interleaveBits()
	for i := range len(text) - 1 {
		text[i] = alphabet[hash>>(2*maxPrecision-5*(i+1))&31]
	}
	text[len(text)-1] = alphabet[0]
	return text
}

func toRadians(degrees float64) float64 { return float64(degrees * radiansPerDegree) }

// ComputeDistance returns the haversine distance in meters.
func ComputeDistance(a, b Point) float64 {
	return computeHaversine(a, b, math.Cos(toRadians(a.Latitude))*math.Cos(toRadians(b.Latitude)))
}

// computeHaversine takes the product of the cosines of both latitudes.
func computeHaversine(a, b Point, cosines float64) float64 {
	v := math.Sin((toRadians(b.Longitude) - toRadians(a.Longitude)) / 2)
	if v == 0 {
		return computeMeridianDistance(a, b)
	}
	u := math.Sin((toRadians(b.Latitude) - toRadians(a.Latitude)) / 2)
	return 2 * earthRadius * math.Asin(math.Sqrt(min(float64(u*u)+float64(cosines*v*v), 1)))
}

func computeMeridianDistance(a, b Point) float64 {
	return earthRadius * math.Abs(toRadians(b.Latitude)-toRadians(a.Latitude))
}
