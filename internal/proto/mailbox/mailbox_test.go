package mailbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"
	"unsafe"

	"go.uber.org/goleak"

	"github.com/opkit/opkit/internal/kernel/engine"
	"github.com/opkit/opkit/internal/kernel/workers"
	"github.com/opkit/opkit/internal/memory/shm"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A fakePeer dies when it is killed. The tests play its part in the mailbox.
type fakePeer struct {
	exited chan struct{}
	once   sync.Once
	reason error
}

func (p *fakePeer) Exited() <-chan struct{} { return p.exited }

func (p *fakePeer) Kill(reason error) {
	p.once.Do(func() {
		p.reason = reason
		close(p.exited)
	})
}

func newClient(t testing.TB) (*Client, []byte) {
	region, err := shm.Create(Size)
	if err == nil {
		err = region.Prepare(0, Size)
	}
	if err != nil {
		t.Fatal(err)
	}
	c, err := NewClient(region.Bytes(), 2, &fakePeer{exited: make(chan struct{})})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Close()
		_ = region.Close()
	})
	return c, region.Bytes()
}

// begin makes a call, and returns once it is asleep in the first slot.
func begin(ctx context.Context, c *Client) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := c.Call(ctx, []byte("request"), Long)
		result <- err
	}()
	for c.box.slots[0].state.Load()&phaseMask != awaited {
		time.Sleep(100 * time.Microsecond)
	}
	return result
}

func TestEachCallerGetsItsOwnReply(t *testing.T) {
	c, memory := newClient(t)
	s, err := NewServer(memory, 2, func() Handler {
		return func(_ int, _ workers.Stopper, request []byte) []byte { return bytes.ToUpper(request) }
	})
	if err != nil {
		t.Fatal(err)
	}
	// The tickets wrap round during the test.
	for i := range c.tickets {
		c.tickets[i].number -= 3 * ticketStep
		c.box.slots[i].claimed.Store(c.tickets[i].number)
	}
	s.Start(Always)
	defer s.Stop()
	var callers sync.WaitGroup
	for caller := range 3 * slotCount {
		callers.Go(func() {
			for n := range 10 {
				reply, err := c.Call(t.Context(), fmt.Append(nil, "call", caller, n), Length(caller%3))
				if want := fmt.Sprint("CALL", caller, n); string(reply) != want || err != nil {
					t.Errorf("got %q, %v; want %q", reply, err, want)
				}
			}
		})
	}
	callers.Wait()
}

func TestOnlyALoneCallAfterAPauseStaysOnItsCore(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Client)
		want   bool
	}{
		"after a pause":       {func(*Client) {}, true},
		"in a burst":          {func(c *Client) { c.handedOver.Store(int64(time.Hour)) }, false},
		"among callers":       {func(c *Client) { c.takeSlot() }, false},
		"a worker is awake":   {func(c *Client) { c.workers[1].asleep.Store(0) }, false},
		"no worker is pinned": {func(c *Client) { c.workers[0].core.Store(anyCore) }, false},
	} {
		c, _ := newClient(t)
		c.handedOver.Store(-int64(time.Second))
		for i := range c.workers {
			c.workers[i].core.Store(int32(i))
			c.workers[i].asleep.Store(1)
		}
		call := c.post(must(c.takeSlot()), nil, Short, false)
		if test.change(c); call.isolated(0) != test.want {
			t.Errorf("%s: isolated is %v", name, !test.want)
		}
		c.taken.Store(0)
	}
}

func TestASleeperLeavesGoAPlaceToRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	c, _ := newClient(t)
	call := c.post(must(c.takeSlot()), nil, Long, true)
	defer call.release()
	for _, test := range []struct {
		places         int
		orphaned, want bool
	}{{2, false, true}, {1, false, false}, {2, true, false}} {
		runtime.GOMAXPROCS(test.places)
		if call.orphaned = test.orphaned; call.keepsPlace(time.Now().Add(time.Hour)) != test.want {
			t.Errorf("%+v: keepsPlace is %v", test, !test.want)
		}
	}
}

// A host and a plugin that disagree on the layout under one version wait for each other for ever.
func TestVersionChangesWithTheLayout(t *testing.T) {
	var l *layout
	var s *slot
	got := fmt.Sprint(Version, Size, unsafe.Offsetof(l.overdue), unsafe.Offsetof(l.host), unsafe.Offsetof(l.workers), unsafe.Offsetof(l.slots),
		unsafe.Offsetof(s.busyTime), unsafe.Offsetof(s.cancelled), unsafe.Offsetof(s.state), unsafe.Offsetof(s.message))
	if want := "2 16810368 128 256 384 8576 8 128 256 264"; got != want {
		t.Errorf("the version, size and offsets are %s; want %s, or a new version", got, want)
	}
}

func TestRequestThatNobodyTookIsWithdrawn(t *testing.T) {
	c, _ := newClient(t)
	ctx, cancel := context.WithCancel(t.Context())
	result := begin(ctx, c)
	cancel()
	err := <-result
	if _, abandoned := errors.AsType[*engine.AbandonedError](err); abandoned || !errors.Is(err, context.Canceled) {
		t.Errorf("got %#v; want the context's own error", err)
	}
	if _, ok := c.box.slots[0].claim(); ok {
		t.Error("a worker could still take the request")
	}
}

func TestACancellationIsForgottenByTheNextCall(t *testing.T) {
	c, _ := newClient(t)
	s := &c.box.slots[0]
	var stop error
	worker := clerk{handle: func(_ int, stopper workers.Stopper, _ []byte) []byte { stop = stopper.Err(); return nil }}
	ctx, cancel := context.WithCancel(t.Context())
	result := begin(ctx, c)
	ticket, _ := s.claim()
	cancel()
	abandoned, _ := errors.AsType[*engine.AbandonedError](<-result)
	if worker.serve(s, ticket); stop == nil {
		t.Error("the cancelled call was not told")
	}
	<-abandoned.Done

	result = begin(t.Context(), c)
	ticket, _ = s.claim()
	worker.serve(s, ticket)
	if err := <-result; err != nil || stop != nil {
		t.Errorf("a later call got %v, and its kernel %v", err, stop)
	}
}

func TestDeathTellsWhetherTheCallHadStarted(t *testing.T) {
	for _, started := range []bool{false, true} {
		c, _ := newClient(t)
		result := begin(t.Context(), c)
		if started {
			c.box.slots[0].claim()
		}
		c.peer.Kill(nil)
		if lost, ok := errors.AsType[*engine.LostError](<-result); !ok || lost.Started != started {
			t.Errorf("got %+v; want Started to be %v", lost, started)
		}
	}
}

func TestDamageCostsThePluginItsLife(t *testing.T) {
	for name, damage := range map[string]func(*slot){
		"state":  func(s *slot) { s.state.Store(0) },
		"ticket": func(s *slot) { s.claimed.Store(0xdead) },
		"size":   func(s *slot) { s.size = MaxMessage + 1; s.state.Add(answered - awaited) },
	} {
		c, _ := newClient(t)
		result := begin(t.Context(), c)
		damage(&c.box.slots[0])
		if err := <-result; !errors.Is(err, ErrDamaged) {
			t.Errorf("a bad %s gave %v", name, err)
		}
		if <-c.peer.Exited(); !errors.Is(c.peer.(*fakePeer).reason, ErrDamaged) {
			t.Errorf("after a bad %s, its killer gave no reason", name)
		}
	}
}

// Whatever the header and the first slot hold, a call returns by its deadline.
func FuzzMemory(f *testing.F) {
	f.Add([]byte{0xff}, uint32(ticketStep+answered), uint32(0), uint32(1<<30))
	f.Add([]byte{1, 0, 0, 0}, uint32(ticketStep+awaited), uint32(ticketStep), uint32(5))
	f.Add([]byte{}, uint32(ticketStep+answered), uint32(ticketStep), uint32(MaxMessage))
	f.Fuzz(func(t *testing.T, header []byte, state, claimed, size uint32) {
		c, memory := newClient(t)
		call := c.post(must(c.takeSlot()), nil, Short, false)
		copy(memory, bytes.Repeat(header[:min(len(header), line)], 4*line))
		call.claimed.Store(claimed)
		call.state.Store(state)
		call.size = size
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		call.spin()
		if reply, err := call.await(ctx); err == nil && (state != ticketStep+answered || len(reply) != int(size)) {
			t.Errorf("the state %d passed for an answer of %d bytes", state, len(reply))
		}
	})
}

func must(i int, ok bool) int {
	if !ok {
		panic("there is no free slot")
	}
	return i
}

func TestTraderStopsYieldingAfterTwoLateCalls(t *testing.T) {
	var tr trader
	for range 3 {
		tr.record(2 * lateCall)
		for range 8 {
			tr.record(0)
		}
	}
	if !tr.yields() {
		t.Error("one late call in nine was enough")
	}
	tr.record(2 * lateCall)
	if tr.record(2 * lateCall); tr.sleepUntil.Load() == nil {
		t.Error("two late calls were not enough")
	}
	if tr.sleepUntil.Store(new(time.Now())); !tr.yields() {
		t.Error("the spell did not end")
	}
}
