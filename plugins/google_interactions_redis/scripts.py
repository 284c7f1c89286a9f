"""Each operation is one script, which Redis runs as a whole.

Redis does not undo a script that fails, so each one reads every key before it writes to any.
"""

_PRELUDE = """
local layout, ids, expiries, head, turns = unpack(KEYS)
local version = redis.call('GET', layout) or '1'
if version ~= '1' then
  return redis.error_reply('ERR it has layout version ' .. version ..
    ', and this release reads version 1')
end
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- The head outlives its turns, and their expiry counts as one more change.
local function read_head()
  local found = redis.call('HMGET', head, 'revision', 'turn_count', 'expiring')
  local revision, count = tonumber(found[1] or 0), tonumber(found[2] or 0)
  if revision and found[3] == '1' and redis.call('EXISTS', turns) == 0 then
    return revision + 1, 0
  end
  return revision, count
end

local function read_indexes()
  redis.call('ZCARD', ids)
  return redis.call('ZRANGEBYSCORE', expiries, '-inf', '(' .. now, 'LIMIT', 0, 100)
end

local function write_head(id, revision, ttl, token, expired)
  for _, old in ipairs(expired) do
    redis.call('ZREM', ids, old)
    redis.call('ZREM', expiries, old)
  end
  local count = redis.call('LLEN', turns)
  local expiring = count > 0 and ttl > 0
  redis.call('SET', layout, version)
  redis.call('HSET', head, 'revision', revision, 'turn_count', count, 'token', token,
    'expiring', expiring and 1 or 0)
  if count > 0 then redis.call('ZADD', ids, 0, id) else redis.call('ZREM', ids, id) end
  if expiring then
    redis.call('PEXPIREAT', turns, now + ttl)
    redis.call('ZADD', expiries, now + ttl, id)
  else
    redis.call('PERSIST', turns)
    redis.call('ZREM', expiries, id)
  end
end
"""

LOAD = f"""{_PRELUDE}
local revision, count = read_head()
local found = redis.call('LRANGE', turns, 0, -1)
if not revision or count ~= #found then
  return redis.error_reply('ERR the conversation is damaged: it should have ' .. tostring(count) ..
    ' turns, and ' .. #found .. ' are stored')
end
return {{revision, found}}
"""

SAVE = f"""{_PRELUDE}
local id, token, ttl, keep = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[5])
-- A client that lost our answer may send the same save again.
if redis.call('HGET', head, 'token') == token then return 1 end
local revision, expired = read_head(), read_indexes()
if revision ~= tonumber(ARGV[4]) then return 0 end
local surplus = redis.call('LLEN', turns) - keep
if surplus > 0 then redis.call('LTRIM', turns, 0, -surplus - 1) end
for index = 6, #ARGV do redis.call('RPUSH', turns, ARGV[index]) end
write_head(id, revision + 1, ttl, token, expired)
return 1
"""

DELETE = f"""{_PRELUDE}
local revision, expired = read_head(), read_indexes()
redis.call('DEL', turns)
write_head(ARGV[1], (revision or 0) + 1, 0, '', expired)
"""

IDS = f"""{_PRELUDE}
local live = {{}}
for _, id in ipairs(redis.call('ZRANGEBYLEX', ids, '[' .. ARGV[1], '(' .. ARGV[1] .. '\\255')) do
  if tonumber(redis.call('ZSCORE', expiries, id) or now) >= now then live[#live + 1] = id end
end
return live
"""
