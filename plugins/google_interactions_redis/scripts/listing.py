"""Lists conversations, and adds those of layout version 1 to the index."""

from .common import INDEX, PRELUDE

IDS = f"""{PRELUDE}{INDEX}
local live = {{}}
for _, id in ipairs(redis.call('ZRANGEBYLEX', ids, '[' .. ARGV[2], '(' .. ARGV[2] .. '\\255')) do
  if tonumber(redis.call('ZSCORE', expiries, id) or now) >= now then live[#live + 1] = id end
end
return live
"""

# Returns the page, or 'expired' if it must be run again, or 'unindexed'.
PAGE = f"""{PRELUDE}{INDEX}
local prefix, limit, before = ARGV[2], tonumber(ARGV[3]), ARGV[4]
local statuses = #ARGV > 4 and {{unpack(ARGV, 5)}}
local first_id, last_id = '[' .. prefix, '(' .. prefix .. '\\255'

local expired = some_expired_ids()
for _, id in ipairs(expired) do remove_from_index(id) end
if #some_expired_ids() > 0 then return 'expired' end
if redis.call('ZCARD', ids) > redis.call('HLEN', index) then return 'unindexed' end

-- Each of these two adds the matches that it finds to `found`, as a sort key and an id.
local function search_by_id(found)
  local wanted = {{}}
  for _, status in ipairs(statuses or {{}}) do wanted[status] = true end
  for _, id in ipairs(redis.call('ZRANGEBYLEX', ids, first_id, last_id)) do
    local _, sort_key, status = look_up(id)
    if sort_key < before and (not statuses or wanted[status]) then
      found[#found + 1] = {{sort_key, id}}
    end
  end
end

-- Returns false if the page needs more than the newest `count` conversations.
local function search_newest(found, count)
  for _, status in ipairs(statuses or {{false}}) do
    local members = redis.call('ZREVRANGEBYLEX', recent(status), '(' .. before, '-',
      'LIMIT', 0, count)
    local enough = #found + limit
    for _, member in ipairs(members) do
      if #found < enough and member:sub(KEY_SIZE + 1, KEY_SIZE + #prefix) == prefix then
        found[#found + 1] = {{member:sub(1, KEY_SIZE), member:sub(KEY_SIZE + 1)}}
      end
    end
    if #found < enough and #members == count then return false end
  end
  return true
end

-- A prefix with few matches has few to sort, and one with many fills a page from the newest few.
local matches, count = redis.call('ZLEXCOUNT', ids, first_id, last_id), limit
local found = {{}}
while matches > count and not search_newest(found, count) do found, count = {{}}, count * 4 end
if matches <= count then search_by_id(found) end
table.sort(found, function(one, other) return one[1] > other[1] end)

local page = {{}}
for number = 1, math.min(#found, limit) do
  local sort_key, id = unpack(found[number])
  local digest = look_up(id)
  local _, length, old_count = read_head(digest)
  local last = old_count < (length or 0) and redis.call('LINDEX', key('turns:' .. digest), -1)
  page[number] = {{id, sort_key, length or 0, last}}
end
return page
"""

# Returns the last id that it looked at, or nil at the end, and the ids that the index lacks.
UNINDEXED = f"""{PRELUDE}{INDEX}
local batch, lacking = redis.call('ZRANGEBYLEX', ids, '(' .. ARGV[2], '+', 'LIMIT', 0, 500), {{}}
for _, id in ipairs(batch) do
  if not look_up(id) then lacking[#lacking + 1] = id end
end
return {{batch[#batch] or false, lacking}}
"""

# Returns the last entry of each given conversation, but stops early if they are large.
OLD_LAST_ENTRIES = f"""{PRELUDE}
local entries, size = {{}}, 0
for number = 2, #ARGV do
  if size > 1000000 then break end
  entries[number - 1] = redis.call('LINDEX', key('turns:' .. ARGV[number]), -1) or ''
  size = size + #entries[number - 1]
end
return entries
"""

ADD_TO_INDEX = f"""{PRELUDE}{INDEX}
redis.call('SET', KEYS[1], 2)
for number = 2, #ARGV, 4 do
  local id, digest, sort_key, status = unpack(ARGV, number, number + 3)
  -- A writer may have indexed or deleted it meanwhile.
  if redis.call('ZSCORE', ids, id) and not look_up(id) then
    add_to_index(id, digest, sort_key, status)
  end
end
"""
