# `jupyter-book build .` runs the notebooks on the demo. `tastebook build` starts from these settings too.
title: tastebook demo on simulated data
author: ""
copyright: ""
only_build_toc_files: true
exclude_patterns: [".*"]

execute:
  execute_notebooks: force
  timeout: 600

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath, substitution]

sphinx:
  extra_extensions: [tastebook.report.offline]
  config:
    include_patterns: ["notebooks", "notebooks/*.ipynb", "book", "book/*.md"]
    nb_execution_raise_on_error: true
    nb_code_prompt_show: Show code
    nb_code_prompt_hide: Hide code
    html_math_renderer: mathml
    html_static_path: [book/_static]
    html_css_files: [tastebook.css]
    html_js_files: [tastebook.js]
    html_context: {default_mode: auto}
    html_use_index: false
    html_copy_source: false
    html_show_copyright: false
    html_show_search_summary: false  # summaries are fetched, which fails for a book opened from disk
    html_theme_options:
      announcement: "Simulated data: no number in this book comes from real people or real models."
      home_page_in_toc: true
      use_download_button: false
      use_fullscreen_button: false
      search_bar_text: Search this report
      footer_content_items: []
      navbar_persistent: []
