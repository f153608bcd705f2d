# A top master, two regions, and a shop behind one of them.

defaults:
  grains: {env: demo}

master:
  host: salt.example.com
  minions:
    bastion:
      grains: {role: gateway}

  syndics:
    east:
      host: east.example.com
      scope: [east-proxy, 'sim-*']    # for a proxy and its devices
      defaults:
        grains: {region: east}
      minions:
        east-web[1-2]:
          grains: {role: web}
        east-db:
          grains: {role: db}

    west:
      host: west.example.com
      defaults:
        grains: {region: west}
      minions:
        west-web:
          grains: {role: web}

      syndics:
        shop:
          host: shop.west.example.com
          minions:
            shop-web:
              grains: {role: web}
            shop-till[1-2]:
              grains: {role: till}
