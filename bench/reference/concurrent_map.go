package main

import "sync"

func init() {
	workloads["concurrent_map_read"] = func() { measureMap("concurrent_map_read", 1, 0) }
	workloads["concurrent_map_mixed"] = func() { measureMap("concurrent_map_mixed", 24, 8) }
	workloads["concurrent_map_write"] = func() { measureMap("concurrent_map_write", 96, 24) }
}

// measureMap stores a random key in storeShare of each 128 operations, deletes one in eraseShare, and otherwise loads one.
func measureMap(figure string, storeShare, eraseShare uint64) {
	const goroutineCount, keyCount = 8, 1 << 14
	roundCount := scaled(1_000_000)
	var entries sync.Map
	for key := range keyCount {
		entries.Store(key, key)
	}
	perOp(figure, goroutineCount*roundCount, func() {
		each(goroutineCount, func(index int) {
			random := uint64(index + 1)
			for range roundCount {
				random = xorshift(random)
				key := int((random >> 8) % keyCount)
				if random%128 < storeShare {
					entries.Store(key, key)
				} else if random%128 < storeShare+eraseShare {
					entries.Delete(key)
				} else if value, found := entries.Load(key); found {
					expect(value.(int), key)
				}
			}
		})
	})
}
