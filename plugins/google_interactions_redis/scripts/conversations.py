"""Reads and changes one conversation."""

from .common import INDEX, PRELUDE

# Returns the revision, the length, the range of wanted entries that date from layout 1, and the
# wanted entries after those. The client fetches the old ones itself, a few at a time.
READ = f"""{PRELUDE}
local digest, start, stop = ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local turns = key('turns:' .. digest)
local revision, count, old_count = read_head(digest)
local stored = redis.call('LLEN', turns)
if not revision or count ~= stored then
  return redis.error_reply('ERR the conversation is damaged: it should have ' .. tostring(count) ..
    ' entries, and ' .. stored .. ' are stored')
end
if start < 0 then start = math.max(count + start, 0) end
stop = math.min(stop, count)
local first_new = math.max(start, old_count)
local entries = first_new < stop and redis.call('LRANGE', turns, first_new, stop - 1) or {{}}
return {{revision, count, start, math.min(stop, old_count), entries}}
"""

_CHANGING = f"""{PRELUDE}{INDEX}
local digest, id = ARGV[2], ARGV[3]
local head, turns, uses = key('head:' .. digest), key('turns:' .. digest), key('uses:' .. digest)
local revision, count, old_count = read_head(digest)
local expired = some_expired_ids()
-- These fail if a key has the wrong type.
redis.call('ZCARD', ids)
redis.call('ZCARD', recent())
redis.call('HLEN', index)

-- A time of 0 means never.
local function expire_at(name, time)
  if time > 0 then redis.call('PEXPIREAT', name, time) else redis.call('PERSIST', name) end
end

-- Each conversation that uses an attachment has a lease on it, and it goes with the last lease.
local function set_lease(attachment, time)
  local data, users = key('attachment:' .. attachment), key('users:' .. attachment)
  if time then
    redis.call('ZADD', users, time > 0 and time or '+inf', digest)
  else
    redis.call('ZREM', users, digest)
  end
  redis.call('ZREMRANGEBYSCORE', users, '-inf', '(' .. now)
  local last = redis.call('ZRANGE', users, -1, -1, 'WITHSCORES')[2]
  if not last then return redis.call('UNLINK', data) end
  last = last == 'inf' and 0 or tonumber(last)
  expire_at(data, last)
  expire_at(users, last)
end

local function finish(fields)
  for _, old in ipairs(expired) do remove_from_index(old) end
  remove_from_index(id)
  redis.call('HSET', head, 'revision', (revision or 0) + 1, unpack(fields))
end
"""

# Returns 1, or 0 for a conflict, or the digests of the attachments that must be uploaded first.
WRITE = f"""{_CHANGING}
local token, expected, keep, ttl = ARGV[4], tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local sort_key, status, used = ARGV[8], ARGV[9], cjson.decode(ARGV[10])
local FIRST_ENTRY = 11
local function upload(attachment) return key('upload:' .. token .. ':' .. attachment) end

-- A client that lost our answer may send the same write again.
if redis.call('HGET', head, 'token') == token then return 1 end
if revision ~= expected then return 0 end
local stored, missing = redis.call('LLEN', turns), {{}}
local cut = redis.call('ZRANGEBYSCORE', uses, keep, '+inf')
for attachment in pairs(used) do
  if redis.call('EXISTS', key('attachment:' .. attachment), upload(attachment)) == 0 then
    missing[#missing + 1] = attachment
  end
end
if #missing > 0 then return missing end

-- This stops an older release. It comes first because a full server refuses only a first write.
redis.call('SET', KEYS[1], 2)
if stored > keep then redis.call('LTRIM', turns, 0, keep - stored - 1) end
for number = FIRST_ENTRY, #ARGV do redis.call('RPUSH', turns, ARGV[number]) end
count = redis.call('LLEN', turns)
local expiry = count > 0 and ttl > 0 and now + ttl or 0

-- The attachments expire with the conversation. A running turn writes often, so its expiry is set
-- a little late, and a burst of writes renews the leases once.
local slack = status == 'running' and math.min(math.floor(ttl / 10), 10000) or 0
local lease = tonumber(redis.call('HGET', head, 'lease') or 0)
local renew = lease < expiry or lease > expiry + slack
if renew then lease = expiry > 0 and expiry + slack or 0 end
expiry = expiry > 0 and lease or 0

redis.call('ZREMRANGEBYSCORE', uses, keep, '+inf')
for attachment, position in pairs(used) do
  if redis.call('EXISTS', upload(attachment)) == 1 then
    redis.call('RENAME', upload(attachment), key('attachment:' .. attachment))
  end
  redis.call('ZADD', uses, 'NX', position, attachment)
  set_lease(attachment, lease)
end
for _, attachment in ipairs(cut) do
  if not used[attachment] then set_lease(attachment, nil) end
end
if renew then
  for _, attachment in ipairs(redis.call('ZRANGE', uses, 0, -1)) do set_lease(attachment, lease) end
end

finish({{'turn_count', count, 'old_count', math.min(old_count, keep), 'token', token,
  'expiring', expiry > 0 and 1 or 0, 'lease', lease}})
if count > 0 then add_to_index(id, digest, sort_key, status) end
if expiry > 0 then redis.call('ZADD', expiries, expiry, id) end
expire_at(turns, expiry)
expire_at(uses, expiry)
return 1
"""

DELETE = f"""{_CHANGING}
local cut = redis.call('ZRANGE', uses, 0, -1)
redis.call('UNLINK', turns, uses)
redis.call('SET', KEYS[1], 2)
for _, attachment in ipairs(cut) do set_lease(attachment, nil) end
finish({{'turn_count', 0, 'old_count', 0, 'token', '', 'expiring', 0, 'lease', 0}})
"""
