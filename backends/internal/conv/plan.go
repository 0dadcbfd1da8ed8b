package conv

// A tuning says which boxes suit a method. It changes no result.
type tuning struct {
	rowUnit, colUnit, channelUnit int // boxes start on multiples of these
	leastRowUnits                 int // in a box, if its columns can be cut instead
	mostPixels, mostChannels      int // as far as the units allow
	leastShare                    int // the fewest pixels for which a thread should read all the weights
	pixelsPerChannel              int // the shape at which cutting either way wastes as much
	tasksPerThread                int // more of them let a late thread hold up less
	work                          int // for an element of the output, in the time of a multiply-add
}

// taskWork is the least that is worth a thread.
const taskWork = 1 << 17

// A plan cuts the output into boxes.
type plan struct {
	images, rows, cols, channels cut
	channelsFirst                bool // neighbouring tasks, which share a thread, share their weights and not their input
	grain                        int
}

func newPlan(out images, t tuning, threads int) plan {
	p := plan{
		images: newCut(out.count, 1), rows: newCut(out.height, t.rowUnit), cols: newCut(out.width, t.colUnit),
		// The channels that are left over join the last unit, since a kernel may need a whole one.
		channels: cut{out.channels, t.channelUnit, max(out.channels/t.channelUnit, 1), 1},
	}
	pixels := out.count * out.pixels()
	work := float64(pixels) * float64(out.channels) * float64(t.work)
	wanted := 1
	if threads > 1 {
		wanted = int(min(float64(threads*t.tasksPerThread), work/taskWork))
	}
	parts := min(ceilDiv(pixels, t.mostPixels), p.mostPixelParts())
	p.channels.divide(ceilDiv(out.channels, t.mostChannels))
	// A thread that keeps its share of the pixels from layer to layer finds its input in its own cache.
	if t.leastShare > 0 && min(wanted, pixels/t.leastShare, p.mostPixelParts()) >= threads {
		parts = min(roundUp(parts, threads), p.mostPixelParts())
	} else {
		p.channelsFirst = pixels < out.channels
	}
	parts = p.balance(p.refine(parts, wanted, pixels/t.pixelsPerChannel), threads)
	p.images.divide(parts)
	p.cols.divide(ceilDiv(parts, p.images.parts*ceilDiv(p.rows.units, t.leastRowUnits)))
	p.rows.divide(ceilDiv(parts, p.images.parts*p.cols.parts))
	p.grain = int(max(1, taskWork*float64(p.tasks())/work))
	return p
}

func (p *plan) mostPixelParts() int { return p.images.units * p.rows.units * p.cols.units }

// refine halves the longer side of the boxes until there are enough, and returns the parts of the pixels.
// length is that of all the pixels, counted in channels.
func (p *plan) refine(parts, wanted, length int) int {
	for parts*p.channels.parts < wanted {
		morePixels, moreChannels := parts < p.mostPixelParts(), p.channels.parts < p.channels.units
		switch long := length/parts >= p.channels.length/p.channels.parts; {
		case morePixels && (long || !moreChannels):
			parts = min(2*parts, p.mostPixelParts(), ceilDiv(wanted, p.channels.parts))
		case moreChannels:
			p.channels.divide(min(2*p.channels.parts, ceilDiv(wanted, parts)))
		default:
			return parts
		}
	}
	return parts
}

// balance rounds a few tasks up to a number that the threads can share evenly, and returns the parts of the pixels.
func (p *plan) balance(parts, threads int) int {
	const many = 8
	switch tasks := parts * p.channels.parts; {
	case tasks <= threads || tasks >= many*threads:
	case parts == 1:
		p.channels.divide(roundUp(tasks, threads))
	default:
		return roundUp(tasks, threads) / p.channels.parts
	}
	return parts
}

func (p *plan) tasks() int { return p.images.parts * p.rows.parts * p.cols.parts * p.channels.parts }

func (p *plan) box(task int) (b box) {
	next := func(c *cut) interval {
		i := task % c.parts
		task /= c.parts
		return c.part(i)
	}
	if !p.channelsFirst {
		b.channels = next(&p.channels)
	}
	b.cols, b.rows, b.images = next(&p.cols), next(&p.rows), next(&p.images)
	if p.channelsFirst {
		b.channels = next(&p.channels)
	}
	return b
}

// A cut divides a length into parts that are as even as whole units allow.
type cut struct{ length, unit, units, parts int }

func newCut(length, unit int) cut { return cut{length, unit, ceilDiv(length, unit), 1} }

func (c *cut) divide(parts int) { c.parts = min(parts, c.units) }

func (c *cut) part(i int) interval {
	first, end := i*c.units/c.parts*c.unit, c.length
	if i < c.parts-1 {
		end = (i + 1) * c.units / c.parts * c.unit
	}
	return interval{first, end - first}
}
