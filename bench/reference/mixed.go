// Workloads that mix features, as whole programs do.
package main

import (
	"context"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

func init() {
	workloads["requests"] = requests
	workloads["fan_out"] = fanOut
	workloads["fork_join"] = forkJoin
	workloads["timers_firing"] = timersFiring
	workloads["sleepers"] = sleepers
	workloads["large_messages"] = largeMessages
	workloads["bounded_queue"] = boundedQueue
	workloads["thread_pingpong"] = threadPingpong
	workloads["thread_feed"] = threadFeed
}

func cpuTime() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano() + usage.Stime.Nano())
}

func cpuPerOp(figure string, ops int, body func()) {
	start := cpuTime()
	body()
	report(figure+".cpu", (cpuTime()-start)/float64(ops), "ns/op")
}

// wallAndCPU reports both times, so that spinning cannot hide.
func wallAndCPU(figure string, ops int, body func()) {
	cpuPerOp(figure, ops, func() { perOp(figure, ops, body) })
}

// requests has 64 clients call 8 servers, with a fresh deadline and reply channel for each call.
func requests() {
	type call struct {
		question int
		reply    chan int
	}
	const clients = 64
	rounds := scaled(10_000)
	calls := make(chan call)
	for range 8 {
		go func() {
			for c := range calls {
				c.reply <- c.question + 1
			}
		}()
	}
	root, stop := context.WithCancel(context.Background())
	defer stop()
	wallAndCPU("requests", clients*rounds, func() {
		each(clients, func(int) {
			for i := range rounds {
				ctx, cancel := context.WithTimeout(root, time.Minute)
				reply := make(chan int, 1)
				select {
				case calls <- call{i, reply}:
				case <-ctx.Done():
					panic("timed out")
				}
				select {
				case answer := <-reply:
					expect(answer, i+1)
				case <-ctx.Done():
					panic("timed out")
				}
				cancel()
			}
		})
	})
}

// fanOut asks 8 goroutines, takes the first answer, cancels the rest and waits for them.
func fanOut() {
	const clients, width = 16, 8
	rounds := scaled(10_000)
	wallAndCPU("fan_out", clients*rounds, func() {
		each(clients, func(int) {
			for i := range rounds {
				ctx, cancel := context.WithCancel(context.Background())
				answers := make(chan int)
				var group sync.WaitGroup
				for range width {
					group.Go(func() {
						select {
						case answers <- i:
						case <-ctx.Done():
						}
					})
				}
				expect(<-answers, i)
				cancel()
				group.Wait()
			}
		})
	})
}

// forkJoin splits each step into 4 parts of about 10 microseconds, and waits for them all.
func forkJoin() {
	const parts = 4
	steps := scaled(10_000)
	var nonzero atomic.Int64
	wallAndCPU("fork_join", steps, func() {
		for range steps {
			each(parts, func(part int) {
				x := uint64(part + 1)
				for range 7000 {
					x = xorshift(x)
				}
				if x != 0 {
					nonzero.Add(1)
				}
			})
		}
	})
	expect(int(nonzero.Load()), parts*steps)
}

// timersFiring sets timers of up to 10 ms, and waits until all have fired.
func timersFiring() {
	n := scaled(1_000_000)
	var fired sync.WaitGroup
	wallAndCPU("timers_firing", n, func() {
		fired.Add(n)
		x := uint64(1)
		for range n {
			x = xorshift(x)
			time.AfterFunc(time.Duration(x%10_000)*time.Microsecond, func() { fired.Done() })
		}
		fired.Wait()
	})
}

// sleepers has 2,000 goroutines sleep for 5 to 15 ms at a time. Only the processor time is of interest.
func sleepers() {
	const goroutines = 2000
	rounds := scaled(50)
	cpuPerOp("sleepers", goroutines*rounds, func() {
		each(goroutines, func(g int) {
			x := uint64(g + 1)
			for range rounds {
				x = xorshift(x)
				time.Sleep(time.Duration(5000+x%10_000) * time.Microsecond)
			}
		})
	})
}

// largeMessages sends values of 1 KiB through a buffered channel.
func largeMessages() {
	n := scaled(2_000_000)
	items := make(chan [128]int, 32)
	sum := 0
	wallAndCPU("large_messages", n, func() {
		go func() {
			var message [128]int
			for i := range n {
				message[i%128] = i
				items <- message
			}
		}()
		for i := range n {
			message := <-items
			sum += message[i%128]
		}
	})
	expect(sum, triangle(n))
}

// boundedQueue has 4 producers and 4 consumers share 16 places under a mutex and two condition variables.
func boundedQueue() {
	const pairs, places = 4, 16
	rounds := scaled(500_000)
	var mutex sync.Mutex
	notFull, notEmpty := sync.NewCond(&mutex), sync.NewCond(&mutex)
	held := 0
	wallAndCPU("bounded_queue", pairs*rounds, func() {
		each(2*pairs, func(g int) {
			limit, step, mine, theirs := places, 1, notFull, notEmpty
			if g%2 == 1 {
				limit, step, mine, theirs = 0, -1, notEmpty, notFull
			}
			for range rounds {
				mutex.Lock()
				for held == limit {
					mine.Wait()
				}
				held += step
				mutex.Unlock()
				theirs.Signal()
			}
		})
	})
	expect(held, 0)
}

// threadPingpong makes round trips between a thread and a goroutine.
func threadPingpong() {
	n := scaled(50_000)
	ping, pong := make(chan int), make(chan int)
	go func() {
		for v := range ping {
			pong <- v + 1
		}
	}()
	wallAndCPU("thread_pingpong", n, func() {
		eachThread(1, func(int) {
			for i := range n {
				ping <- i
				expect(<-pong, i+1)
			}
		})
	})
}

// threadFeed has a thread start a goroutine for each job.
func threadFeed() {
	n := scaled(1_000_000)
	seen := make([]uint8, n)
	wallAndCPU("thread_feed", n, func() {
		eachThread(1, func(int) { each(n, func(i int) { seen[i]++ }) })
	})
	for _, count := range seen {
		expect(int(count), 1)
	}
}
