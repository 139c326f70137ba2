display_information:
  name: Treadle
  description: Runs coding agents in loops, and hands back a git branch with proof.
  background_color: "#1f3a3d"
features:
  bot_user:
    display_name: Treadle
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  shortcuts:
    - name: Start a loop
      type: message
      callback_id: start_loop
      description: Start a loop in this message's thread
  slash_commands:
    - command: /loop
      description: Ask about your code, or have it changed
      usage_hint: a question or a wish, in plain words | list | stop ID | help
      should_escape: true
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - channels:history
      - channels:join
      - channels:read
      - chat:write
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:write
      - mpim:history
      - reactions:write
      - usergroups:read
settings:
  event_subscriptions:
    bot_events:
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
