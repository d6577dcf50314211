"""The app's Gradio theme. Its text colours meet WCAG AA in both light and dark mode."""

import gradio as gr

THEME = gr.themes.Default(
    primary_hue="teal", font=["system-ui", "sans-serif"], font_mono=["monospace"]
).set(
    body_text_color_subdued="*neutral_600",
    body_text_color_subdued_dark="*neutral_400",
    button_primary_background_fill="*primary_700",
    button_primary_background_fill_dark="*primary_700",
    link_text_color="*primary_700",
    link_text_color_dark="*primary_400",
)
