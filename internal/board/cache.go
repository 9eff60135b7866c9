package board

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// CacheID is a hash of what the cache stores, or of whose it is. Tenants must not be able to predict it.
type CacheID [16]byte

func (id CacheID) word(i int) uint64 { return binary.LittleEndian.Uint64(id[8*i:]) }

// cacheWays is how many places a lease or an account can have.
const cacheWays = 8

// Cache is what the workers share of the cache. The disk is the truth: all of this may be lost.
type Cache struct {
	CacheTotals
	_        [4*kib - unsafe.Sizeof(CacheTotals{})]byte
	keys     [1 << 16]CacheKey
	leases   [1 << 12][cacheWays]leaseSlot
	accounts [1 << 13][cacheWays]CacheAccount
}

// CacheTotals is the state of the node's cache as a whole.
type CacheTotals struct {
	// Used is about how many bytes of the disk it takes.
	Used atomic.Int64
	// Level, unless zero, is the most that any tenant may keep, since the node is full.
	Level atomic.Int64
	// Clock is when an item was last written or read, in Unix milliseconds. Hits in memory go by it.
	Clock atomic.Int64
	// Surveyed is the Time at which Used was last counted, and Rested the earliest for the next count.
	Surveyed, Rested atomic.Int64
	// epoch moves when all accounts are forgotten.
	epoch atomic.Uint64
}

// CacheKey is what is shared of the keys that hash to it. A nil CacheKey never changes.
type CacheKey struct {
	generation atomic.Uint32
	// distrusted is in Unix seconds.
	distrusted atomic.Uint32
	// used has a part of the last used key's ID, above the time.
	used atomic.Uint64
}

const usedTimeBits = 44

// Key returns an item's CacheKey.
func (c *Cache) Key(id CacheID) *CacheKey { return &c.keys[id.word(0)%uint64(len(c.keys))] }

// Generation moves after an item has changed.
func (k *CacheKey) Generation() uint32 {
	if k == nil {
		return 0
	}
	return k.generation.Load()
}

// Move tells workers to check their copies, and returns the new generation.
func (k *CacheKey) Move() uint32 {
	if k == nil {
		return 0
	}
	return k.generation.Add(1)
}

// Distrust says that a file which should have gone at this Unix time could not be removed.
func (k *CacheKey) Distrust(upTo int64) { k.distrusted.Store(uint32(upTo)) }

// Trusts reports whether a file that was made at this Unix time may be read.
func (k *CacheKey) Trusts(made int64) bool { return made > int64(k.distrusted.Load()) }

// Use notes that an item was used at this time, in Unix milliseconds.
func (k *CacheKey) Use(id CacheID, at int64) {
	if word := id.word(1)<<usedTimeBits | uint64(at); k.used.Load() != word {
		k.used.Store(word)
	}
}

// Used returns the time of an item's last Use, or zero if another's has replaced it.
func (k *CacheKey) Used(id CacheID) int64 {
	if at := k.used.Load() ^ id.word(1)<<usedTimeBits; at < 1<<usedTimeBits {
		return int64(at)
	}
	return 0
}

// CacheAccount is one tenant's use of the disk. It may pass to another tenant at any
// time, so its figures are estimates, which a count of the files puts right.
type CacheAccount struct {
	owner  atomic.Uint64
	active atomic.Int64
	Used   atomic.Int64
	// Credit is how many more bytes may be stored before the files are counted again.
	Credit atomic.Int64
	// Counts rises as each count of the files begins and ends, and is odd during one.
	Counts atomic.Uint64
}

func (c *Cache) accountsOf(id CacheID) (ways *[cacheWays]CacheAccount, owner uint64) {
	return &c.accounts[id.word(0)%uint64(len(c.accounts))], id.word(1) + 2*c.epoch.Load() | 1
}

// Account returns a tenant's account, or nil.
func (c *Cache) Account(id CacheID) *CacheAccount {
	ways, owner := c.accountsOf(id)
	for i := range ways {
		if ways[i].owner.Load() == owner {
			return &ways[i]
		}
	}
	return nil
}

// OpenAccount returns a tenant's account. If it has none, it gets that of a less active
// tenant, and the caller, who is told that it is fresh, sets the figures.
func (c *Cache) OpenAccount(id CacheID) (account *CacheAccount, fresh bool) {
	ways, owner := c.accountsOf(id)
	for account = c.Account(id); account == nil; account = c.Account(id) {
		idlest := &ways[0]
		for i := range ways {
			if ways[i].active.Load() < idlest.active.Load() {
				idlest = &ways[i]
			}
		}
		was := idlest.owner.Load()
		fresh = was != owner && idlest.owner.CompareAndSwap(was, owner)
	}
	account.active.Store(int64(Now()))
	return account, fresh
}

// ForgetAccounts follows the emptying of the whole cache.
func (c *Cache) ForgetAccounts() {
	c.epoch.Add(1)
	c.Used.Store(0)
	c.Level.Store(0)
}
