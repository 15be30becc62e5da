package placement

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"sluice/router/slot"
)

const (
	// A slot weighs its bytes plus a base, which stands for its traffic and its
	// future: a quarter of the average size, and at least minBase.
	minBase   = 512
	baseShare = 0.25
	// A slot above heavyShare of a shard's fair load is placed by itself.
	heavyShare = 1.0 / 16
	// A plan that changes no shard's load by tolerance of the fair load is not worth its moves.
	tolerance = 0.02

	unowned = -1
)

// Balance returns moves that even out the shards' memory and slot counts, or none if they are even.
func Balance(shards []slot.Shard, sizes *Sizes) []slot.Move {
	p := newPlanner(shards, sizes, nil)
	before := p.loads()
	p.plan()
	for i, after := range p.loads() {
		if math.Abs(after-before[i]) > tolerance*p.fair {
			return p.moves()
		}
	}
	return nil
}

// Drain returns moves that hand the slots of some shards to the least loaded of the others.
func Drain(shards []slot.Shard, sizes *Sizes, leaving []string) ([]slot.Move, error) {
	p := newPlanner(shards, sizes, leaving)
	for i := range p.shards {
		from := &p.shards[i]
		if p.leaving[i] && from.Slots.Len() > 0 && p.lightest(i, make([]float64, len(shards))) == unowned {
			return nil, fmt.Errorf("no running shard that stays is as durable as shard %s (%s): add one first", from.ID, from.Durability)
		}
	}
	p.plan()
	return p.moves(), nil
}

// A planner tries out owners. Shards are named by their index.
type planner struct {
	shards   []slot.Shard
	leaving  []bool
	draining bool // only the leaving shards give slots away
	weight   [slot.Count]float64
	first    [slot.Count]int // the owners before
	owner    [slot.Count]int
	fair     float64
}

func newPlanner(shards []slot.Shard, sizes *Sizes, leaving []string) *planner {
	p := &planner{shards: slices.Clone(shards), draining: len(leaving) > 0}
	Sort(p.shards)
	var total float64
	for slotID, size := range sizes {
		total += float64(size)
		p.first[slotID] = unowned
	}
	base := max(minBase, baseShare*total/slot.Count)
	for i, shard := range p.shards {
		p.leaving = append(p.leaving, slices.Contains(leaving, shard.ID))
		for slotID := range shard.Slots.All() {
			p.first[slotID], p.weight[slotID] = i, base+float64(sizes[slotID])
		}
	}
	p.owner = p.first
	p.fair = (total + base*slot.Count) / float64(max(len(shards)-len(leaving), 1))
	return p
}

// plan places the coarsest slots first, and lets the finer ones fill the gaps.
func (p *planner) plan() {
	var heavy, databases, hashSlots []slot.ID
	placed := make([]float64, len(p.shards))
	for slotID := range slot.ID(slot.Count) {
		switch owner := p.owner[slotID]; {
		case owner == unowned:
		case p.draining && !p.leaving[owner]:
			placed[owner] += p.weight[slotID]
		case p.weight[slotID] > heavyShare*p.fair:
			heavy = append(heavy, slotID)
		case slotID.Database() > 0:
			databases = append(databases, slotID)
		default:
			hashSlots = append(hashSlots, slotID)
		}
	}
	p.placeHeavy(heavy, placed)

	// Each shard's room is filled with databases and hash slots in the same proportion.
	light := p.sum(databases) + p.sum(hashSlots)
	p.placeDatabases(databases, p.shortfall(databases, placed, light))
	p.add(databases, placed)
	p.placeRanges(hashSlots, p.shortfall(hashSlots, placed, p.sum(hashSlots)))

	loads := p.loads()
	for slotID, owner := range p.owner {
		if owner != unowned && p.leaving[owner] {
			p.owner[slotID] = p.lightest(owner, loads) // what rounding or durability left over
			if slot.ID(slotID).Database() > 0 {
				loads[p.owner[slotID]] += p.weight[slotID]
			}
		}
	}
}

// placeHeavy moves a heavy slot only off a shard that is leaving, or that heavy slots alone overload.
func (p *planner) placeHeavy(heavy []slot.ID, placed []float64) {
	slices.SortStableFunc(heavy, func(a, b slot.ID) int { return cmp.Compare(p.weight[b], p.weight[a]) })
	p.add(heavy, placed)
	for moved := true; moved; {
		moved = false
		for _, slot := range heavy {
			from, weight := p.owner[slot], p.weight[slot]
			to := p.lightest(p.first[slot], placed)
			margin := tolerance * p.fair
			if p.leaving[from] || placed[from] > p.fair+margin && placed[to]+weight < placed[from]-margin {
				p.owner[slot], moved = to, true
				placed[from] -= weight
				placed[to] += weight
			}
		}
	}
}

// shortfall returns how much weight of these slots each shard should gain, or
// lose if negative, when they are part of an amount that levels the placed loads.
func (p *planner) shortfall(slots []slot.ID, placed []float64, amount float64) []float64 {
	var staying []float64
	for i, load := range placed {
		if !p.leaving[i] {
			staying = append(staying, load)
		}
	}
	slices.Sort(staying)
	level, pool := 0.0, amount
	for i, load := range staying {
		if i > 0 && load >= level {
			break
		}
		pool += load
		level = pool / float64(i+1)
	}
	wanted, part := make([]float64, len(placed)), p.sum(slots)/max(amount, 1)
	for i, load := range placed {
		if !p.leaving[i] {
			wanted[i] = max(level-load, 0) * part
		}
	}
	for _, slot := range slots {
		wanted[p.owner[slot]] -= p.weight[slot]
	}
	return wanted
}

// placeDatabases prefers a database's home, so that the low numbers stay spread.
func (p *planner) placeDatabases(databases []slot.ID, wanted []float64) {
	for _, slot := range databases {
		p.give(slot, home(slot.Database(), len(p.shards)), wanted)
	}
	for i, slot := range databases {
		for next := range p.shards {
			p.give(slot, (i+next)%len(p.shards), wanted)
		}
	}
}

// placeRanges takes slots from the top of each shard, without gaps, so that ranges stay few.
func (p *planner) placeRanges(hashSlots []slot.ID, wanted []float64) {
	for to := range p.shards {
		finished := make([]bool, len(p.shards))
		for _, slot := range slices.Backward(hashSlots) {
			if from := p.owner[slot]; !finished[from] {
				finished[from] = !p.give(slot, to, wanted)
			}
		}
	}
}

// give hands a slot over if that brings both shards closer to what they should have.
func (p *planner) give(slot slot.ID, to int, wanted []float64) bool {
	from, weight := p.owner[slot], p.weight[slot]
	if wanted[to] <= weight/2 || wanted[from] >= -weight/2 || !p.accepts(p.first[slot], to) {
		return false
	}
	p.owner[slot] = to
	wanted[to] -= weight
	wanted[from] += weight
	return true
}

func (p *planner) accepts(from, to int) bool {
	return !p.leaving[to] && MayMove(&p.shards[from], &p.shards[to])
}

// lightest returns the least loaded shard that accepts the slots of another.
func (p *planner) lightest(from int, loads []float64) int {
	best := unowned
	for to := range p.shards {
		if p.accepts(from, to) && (best == unowned || loads[to] < loads[best]) {
			best = to
		}
	}
	return best
}

func (p *planner) sum(slots []slot.ID) (weight float64) {
	for _, slot := range slots {
		weight += p.weight[slot]
	}
	return weight
}

func (p *planner) add(slots []slot.ID, loads []float64) {
	for _, slot := range slots {
		loads[p.owner[slot]] += p.weight[slot]
	}
}

func (p *planner) loads() []float64 {
	loads := make([]float64, len(p.shards))
	for slot, owner := range p.owner {
		if owner != unowned {
			loads[owner] += p.weight[slot]
		}
	}
	return loads
}

// moves returns one move for each pair of shards.
func (p *planner) moves() (moves []slot.Move) {
	index := map[[2]int]int{}
	for slotID, to := range p.owner {
		from := p.first[slotID]
		if from == to {
			continue
		}
		i, ok := index[[2]int{from, to}]
		if !ok {
			i = len(moves)
			index[[2]int{from, to}] = i
			moves = append(moves, slot.Move{From: p.shards[from].ID, To: p.shards[to].ID})
		}
		moves[i].Slots.Add(slot.ID(slotID))
	}
	return moves
}
