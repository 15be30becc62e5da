package command

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"sluice/e2e/allocs"
	"sluice/shardd/store/geo"
)

func TestDegreesHaveSeventeenDecimals(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		scale := 1 / float64(uint64(1)<<r.IntN(30))
		p := geo.DecodeScore(geo.EncodeScore(geo.Point{Longitude: (360*r.Float64() - 180) * scale, Latitude: (170*r.Float64() - 85) * scale}))
		for _, degrees := range []float64{p.Longitude, p.Latitude, 180} {
			expected := strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(degrees, 'f', 17, 64), "0"), ".")
			if actual := string(appendDegrees(nil, degrees)); actual != expected {
				t.Fatalf("got %s, expected %s", actual, expected)
			}
		}
	}
}

// The replies are those of Redis.
func TestRadiusSearchWritesTheLastDestination(t *testing.T) {
	newOutcomeRig().expect(t, `
		GEOADD k 13.361389 38.115556 Palermo 15.087269 37.502669 Catania => :2 dirty touches wakes
		GEORADIUS k 15 37 200 km STORE a STOREDIST b => :2 dirty touches wakes
		EXISTS a => :0
		ZRANGEBYSCORE b 56.4412578701 56.4412578702 => Catania
		ZRANGEBYSCORE b 190.442429847 190.442429848 => Palermo`)
}

func TestCardinalityCacheIsJournaledOnce(t *testing.T) {
	newOutcomeRig().expect(t, `
		PFADD k a => :1 dirty touches wakes
		PFADD k a => :0
		PFCOUNT k => :1 dirty SETRANGE k 8 `+"\x01\x00\x00\x00\x00\x00\x00\x00"+` touches wakes
		PFCOUNT k => :1`)
}

func TestSteadySketchesAndPositionsDoNotAllocate(t *testing.T) {
	const script = "PFADD p a b, PFCOUNT p, PFMERGE q p, PFCOUNT p q, DEL p q, SET v a IFNE b, DIGEST v, DELEX v IFEQ a, " +
		"GEOADD g 1 2 a 1 2.1 b, GEOPOS g a, GEOHASH g a, GEODIST g a b, GEORADIUSBYMEMBER g a 50 km ASC WITHDIST WITHCOORD"
	if allocations := allocs.PerRun(t, 200, steadyRound(t, script)); allocations != 0 {
		t.Errorf("%v allocations a round", allocations)
	}
}
