package geo

import "math"

// An Area is a circle or a box around a center. Its lengths are in units of MetersPerUnit.
type Area struct {
	Center        Point
	IsBox         bool
	Radius        float64
	Width, Height float64
	MetersPerUnit float64
}

// A Filter tests points against an Area.
type Filter struct {
	center                Point
	isBox                 bool
	centerCosine          float64
	halfWidth, halfHeight float64 // meters; both are the radius of a circle
}

// NewFilter prepares the tests for an area.
func NewFilter(a Area) Filter {
	f := Filter{a.Center, a.IsBox, math.Cos(toRadians(a.Center.Latitude)), a.Radius * a.MetersPerUnit, a.Radius * a.MetersPerUnit}
	if a.IsBox {
		f.halfWidth, f.halfHeight = a.Width*a.MetersPerUnit/2, a.Height*a.MetersPerUnit/2
	}
	return f
}

// TestPoint reports whether a point is in the area, and if so its distance from the center in meters.
func (f *Filter) TestPoint(p Point) (distance float64, isInside bool) {
	const roundingMargin = 1 + 1e-6
	northward := computeMeridianDistance(p, f.center)
	if northward > f.halfHeight*roundingMargin || (f.isBox && northward > f.halfHeight) {
		return 0, false
	}
	cosine := math.Cos(toRadians(p.Latitude))
	if f.isBox && computeHaversine(p, Point{f.center.Longitude, p.Latitude}, cosine*cosine) > f.halfWidth {
		return 0, false
	}
	distance = computeHaversine(f.center, p, f.centerCosine*cosine)
	return distance, f.isBox || distance <= f.halfWidth
}

// A ScoreRange holds the scores from Min up to, but without, Max.
type ScoreRange struct{ Min, Max float64 }

// neighborOffsets lists a cell and its neighbors in the order in which Redis returns their members.
var neighborOffsets = [...]struct{ north, east int }{{0, 0}, {1, 0}, {-1, 0}, {0, 1}, {0, -1}, {1, 1}, {1, -1}, {-1, 1}, {-1, -1}}

// MaxRanges is the greatest number of ranges that cover an area.
const MaxRanges = len(neighborOffsets)

// AppendRanges appends the score ranges of the cells that cover an area.
func (a Area) AppendRanges(ranges []ScoreRange) []ScoreRange {
	low, high := a.computeBounds()
	center := findCell(a.Center, maxLatitude, a.estimatePrecision())
	if center.precision > 1 && !center.neighborsCover(low, high) {
		center = findCell(a.Center, maxLatitude, center.precision-1)
	}
	centerLow, centerHigh := center.computeBounds()
	var previous cell
	for i, offset := range neighborOffsets {
		isOutside := (offset.north < 0 && centerLow.Latitude < low.Latitude) || (offset.north > 0 && centerHigh.Latitude > high.Latitude) ||
			(offset.east < 0 && centerLow.Longitude < low.Longitude) || (offset.east > 0 && centerHigh.Longitude > high.Longitude)
		c := center.findNeighbor(offset.north, offset.east)
		if (isOutside && center.precision > 1) || c == previous { // a 2x2 grid wraps around
			continue
		}
		if i > 0 {
			previous = c
		}
		hash, shift := c.interleaveBits(), 2*(maxPrecision-c.precision)
		ranges = append(ranges, ScoreRange{float64(hash << shift), float64((hash + 1) << shift)})
	}
	return ranges
}

// computeBounds returns the corners of the bounding box, which is as wide as the area's poleward edge needs.
func (a Area) computeBounds() (low, high Point) {
	f := NewFilter(a)
	north := f.halfHeight / earthRadius / radiansPerDegree
	poleward := a.Center.Latitude + north
	if a.Center.Latitude < 0 {
		poleward = a.Center.Latitude - north
	}
	east := f.halfWidth / earthRadius / math.Cos(toRadians(poleward)) / radiansPerDegree
	return Point{a.Center.Longitude - east, a.Center.Latitude - north}, Point{a.Center.Longitude + east, a.Center.Latitude + north}
}

// estimatePrecision picks a grid whose cells are about as large as the area.
func (a Area) estimatePrecision() int {
	const halfEquator = 20037726.37 // meters
	radius := a.Radius
	if a.IsBox {
		radius = math.Sqrt(float64(a.Width/2*(a.Width/2)) + float64(a.Height/2*(a.Height/2)))
	}
	if radius *= a.MetersPerUnit; radius == 0 {
		return maxPrecision
	}
	precision := -1
	for ; radius < halfEquator; radius *= 2 {
		precision++
	}
	for _, latitude := range [...]float64{66, 80} { // cells narrow toward the poles
		if math.Abs(a.Center.Latitude) > latitude {
			precision--
		}
	}
	return max(1, min(precision, maxPrecision))
}

func (c cell) findNeighbor(north, east int) cell {
	mask := uint32(1)<<c.precision - 1
	if north != 0 {
		c.row = (c.row + uint32(north)) & mask
	}
	if east != 0 {
		c.column = (c.column + uint32(east)) & mask
	}
	return c
}

func (c cell) neighborsCover(low, high Point) bool {
	southWest, _ := c.findNeighbor(-1, -1).computeBounds()
	_, northEast := c.findNeighbor(1, 1).computeBounds()
	fallsShort := northEast.Latitude < high.Latitude || northEast.Longitude < high.Longitude ||
		southWest.Latitude > low.Latitude || southWest.Longitude > low.Longitude
	return !fallsShort // an infinite area has NaN bounds, which compare as false
}
