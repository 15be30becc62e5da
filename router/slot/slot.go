// Package slot hashes keys to slots, and holds the map of which shard owns each.
package slot

import "bytes"

// An ID names a slot, the unit of placement: a hash slot of database 0, or a whole numbered database.
type ID uint16

// The slots are database 0's hash slots, then databases 1 to DatabaseCount-1.
const (
	HashCount     = 16384
	DatabaseCount = 1024
	Count         = HashCount + DatabaseCount - 1
)

// ForDatabase returns the slot of a database other than 0.
func ForDatabase(db int) ID { return ID(HashCount - 1 + db) }

// Database returns the database that the slot belongs to.
func (s ID) Database() int { return max(0, int(s)-HashCount+1) }

// ForKey returns the slot of a key of database 0, by Redis Cluster's rules.
func ForKey(key []byte) ID {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if n := bytes.IndexByte(key[open+1:], '}'); n > 0 {
			key = key[open+1 : open+1+n]
		}
	}
	return ID(crc16(key) % HashCount)
}

// crcTables[k][b] is the CRC of byte b followed by k zero bytes.
var crcTables = func() (t [4][256]uint16) {
	const xmodem = 0x1021
	for b := range 256 {
		crc := uint16(b) << 8
		for k := range t {
			for range 8 {
				crc = crc<<1 ^ (crc>>15)*xmodem
			}
			t[k][b] = crc
		}
	}
	return t
}()

// crc16 takes four bytes a step, because every command of database 0 pays for it.
func crc16(b []byte) (crc uint16) {
	t := &crcTables
	for ; len(b) >= 4; b = b[4:] {
		crc = t[3][b[0]^byte(crc>>8)] ^ t[2][b[1]^byte(crc)] ^ t[1][b[2]] ^ t[0][b[3]]
	}
	for _, c := range b {
		crc = crc<<8 ^ t[0][c^byte(crc>>8)]
	}
	return crc
}
