"""The functions that the scripts share."""

PRELUDE = """
local function key(name) return ARGV[1] .. ':' .. name end
local version = redis.call('GET', KEYS[1]) or '2'
if version ~= '1' and version ~= '2' then
  return redis.error_reply('ERR it has layout version ' .. version ..
    ', and this release reads versions up to 2')
end
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- The head outlives its entries, and their expiry counts as one more change. The third result
-- is the number of leading entries that date from layout 1, and so may hold attachments.
local function read_head(digest)
  local found = redis.call('HMGET', key('head:' .. digest),
    'revision', 'turn_count', 'expiring', 'old_count')
  local revision, count = tonumber(found[1] or 0), tonumber(found[2] or 0)
  if revision and found[3] == '1' and redis.call('EXISTS', key('turns:' .. digest)) == 0 then
    return revision + 1, 0, 0
  end
  return revision, count, tonumber(found[4] or count or 0)
end
"""

INDEX = """
-- A sort key is decimal digits, because Lua compares strings by the server's locale.
local KEY_SIZE = 98
local ids, expiries, index = key('ids'), key('expiries'), key('index')

local function recent(status) return key(status and 'recent:' .. status or 'recent') end

-- Returns a conversation's digest, sort key and status.
local function look_up(id)
  local row = redis.call('HGET', index, id)
  if row then return row:sub(1, 64), row:sub(65, 64 + KEY_SIZE), row:sub(65 + KEY_SIZE) end
end

local function add_to_index(id, digest, sort_key, status)
  redis.call('ZADD', ids, 0, id)
  redis.call('HSET', index, id, digest .. sort_key .. status)
  redis.call('ZADD', recent(), 0, sort_key .. id)
  redis.call('ZADD', recent(status), 0, sort_key .. id)
end

local function remove_from_index(id)
  local _, sort_key, status = look_up(id)
  if sort_key then
    redis.call('ZREM', recent(), sort_key .. id)
    redis.call('ZREM', recent(status), sort_key .. id)
    redis.call('HDEL', index, id)
  end
  redis.call('ZREM', ids, id)
  redis.call('ZREM', expiries, id)
end

local function some_expired_ids()
  return redis.call('ZRANGEBYSCORE', expiries, '-inf', '(' .. now, 'LIMIT', 0, 100)
end
"""
