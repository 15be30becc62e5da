package acl

import (
	"maps"
	"slices"

	"sluice/router/slot"
)

// InternalUserID is the user of a shard's own port, which needs the cluster's password and has no rules.
const InternalUserID = ^uint64(0)

// Users is one event loop's copy of the cluster's users. Update changes a User in
// place, so a pointer to one always has the current rules.
type Users struct {
	byName map[string]*User
	byID   map[uint64]*User
	// tenants has one user of each tenant, by each of its databases.
	tenants map[uint16][]*User

	defaultUser, internalUser, unknownUser *User
}

// NewUsers returns the users of a cluster without settings.
func NewUsers() *Users {
	t := &Users{defaultUser: newDefaultUser(), internalUser: newDefaultUser(), unknownUser: newDeletedUser("(deleted)")}
	t.Update(slot.Settings{})
	return t
}

// Update adopts the users in settings, and reports whether one was added, and whether one was changed or deleted.
func (t *Users) Update(settings slot.Settings) (hasAdded, hasChanged bool) {
	previous := t.byName
	t.byName, t.byID = map[string]*User{DefaultUserName: t.defaultUser}, map[uint64]*User{InternalUserID: t.internalUser}
	if _, isStored := settings.Values[settingPrefix+DefaultUserName]; !isStored && t.defaultUser.stored != "" {
		*t.defaultUser, hasChanged = *newDefaultUser(), true
	}
	for name, stored := range settings.WithPrefix(settingPrefix) {
		u := previous[name]
		if u == nil || u.stored != stored {
			if next := decodeUser(name, stored); u != nil && (u.ID == next.ID || u == t.defaultUser) {
				*u, hasChanged = *next, true
			} else {
				u, hasAdded = next, true
			}
		}
		t.byName[name], t.byID[u.ID] = u, u
	}
	for name, u := range previous {
		if t.byName[name] != u {
			*u, hasChanged = *newDeletedUser(name), true
		}
	}
	t.indexTenants()
	return hasAdded, hasChanged
}

func (t *Users) indexTenants() {
	t.tenants = map[uint16][]*User{}
	isIndexed := map[string]bool{}
	for _, name := range t.ListNames() {
		if u := t.byName[name]; !isIndexed[u.Tenant] {
			isIndexed[u.Tenant] = true
			for _, database := range u.selectors[0].databases {
				t.tenants[database] = append(t.tenants[database], u)
			}
		}
	}
}

// ListTenants returns one user of each tenant that has a database.
func (t *Users) ListTenants(database int) []*User { return t.tenants[uint16(database)] }

// Find returns the user with a name, or nil.
func (t *Users) Find(name []byte) *User { return t.byName[string(name)] }

// FindByID returns a user without permissions for an unknown id.
func (t *Users) FindByID(id uint64) *User {
	if id == 0 {
		return t.defaultUser
	}
	if u := t.byID[id]; u != nil {
		return u
	}
	return t.unknownUser
}

// ListNames returns the names of the users, sorted.
func (t *Users) ListNames() []string { return slices.Sorted(maps.Keys(t.byName)) }
